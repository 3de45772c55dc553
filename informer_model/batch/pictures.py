"""Images in; label files and overlays out."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from informer_model.batch.jobs import COMPLETE, PARTIAL, Advance, Job, Picture, Report
from informer_model.batch.marks import make_mark, read_mark, write_marked
from informer_model.batch.overlap import overlap
from informer_model.batch.results import Labeller, is_disk_full
from informer_model.core.errors import InformerError, reason
from informer_model.core.files import sha256
from informer_model.core.pixels import Pixels
from informer_model.core.progress import track
from informer_model.media.bit_depth import DepthNotice
from informer_model.media.images import read_rgb
from informer_model.perception.frames import Result
from informer_model.perception.pipeline import check_classes
from informer_model.perception.stills import Stills
from informer_model.runtime.backend import DeviceLost

log = logging.getLogger(__name__)
Item = TypeVar("Item")
_SUFFIXES = {"labels": ".png", "confidence": ".png", "color": ".png", "overlay": ".jpg"}
OUTPUTS = tuple(_SUFFIXES)
DEFAULT_OUTPUTS = ("labels", "overlay")


def result_file(folder: Path, output: str, name: str) -> Path:
    return folder / output / (name + _SUFFIXES[output])


def open_stills(job: Job, labeller: Labeller) -> Stills:
    settings = labeller.options.parameters.settings
    check_classes(settings, labeller.segmenter.classes)
    return Stills(settings, job.outputs)


def counted(items: Iterable[Item], advance: Advance | None, name: str, total: int | None) -> Iterator[Item]:
    for item in items if advance else track(items, name, total):
        if advance:
            advance()
        yield item


class _Pending(NamedTuple):
    picture: Picture
    mark: str
    image: Pixels


class _ImageJob:
    def __init__(self, job: Job, labeller: Labeller) -> None:
        self._job, self._labeller = job, labeller
        self._stills = open_stills(job, labeller)
        self._bit_depth = labeller.options.bit_depth or self._stills.camera.settings.bit_depth
        self.lost: dict[str, str] = {}

    def pending(self) -> list[Picture]:
        """Those that are not done yet. Nothing is changed unless all of them may be."""
        if not self._labeller.options.overwrite:
            return [picture for picture in self._job.pictures if not self._is_done(picture)]
        for picture in self._job.pictures:  # All outputs, or an earlier run's would pass for this one's.
            for file in (result_file(self._job.folder, output, picture.name) for output in OUTPUTS):
                if read_mark(file):
                    file.unlink()
        return list(self._job.pictures)

    def run(self, pictures: Iterable[Picture]) -> None:
        overlap(self._read(pictures), self._segment, self._save)

    def _mark(self, picture: Picture) -> str:
        return make_mark("image", self._labeller.identity, sha256(picture.file))

    def _is_done(self, picture: Picture) -> bool:
        files = [result_file(self._job.folder, output, picture.name) for output in self._job.outputs]
        present = [file for file in files if file.is_file()]
        try:
            mark = self._mark(picture) if present else None
        except OSError:  # Reading it will say why.
            return False
        for file in present:
            if (found := read_mark(file)) != mark:
                origin = ", made with other settings or from another image" if found else ""
                raise InformerError(f"{file} already exists{origin}. Choose another --out, or pass --overwrite.")
        return present == files

    def _read(self, pictures: Iterable[Picture]) -> Iterator[_Pending]:
        notice = DepthNotice(str(self._job.path), self._bit_depth)
        for picture in pictures:
            try:
                image = read_rgb(picture.file, bit_depth=self._bit_depth, listener=notice)
                yield _Pending(picture, self._mark(picture), image)
            except InformerError as error:
                self._lose(picture, str(error))

    def _segment(self, pending: _Pending) -> Result | None:
        try:
            return self._stills.segment(self._labeller.segmenter, pending.image)
        except DeviceLost:
            raise
        except InformerError as error:
            self._lose(pending.picture, f"Cannot segment {pending.picture.file}: {reason(error)}.")
            return None

    def _save(self, pending: _Pending, result: Result | None) -> None:
        if result is None:
            return
        for output, drawn in self._stills.pictures(result).items():
            try:
                write_marked(result_file(self._job.folder, output, pending.picture.name), drawn, pending.mark)
            except (InformerError, OSError) as error:
                if is_disk_full(error):
                    raise
                self._lose(pending.picture, f"{pending.picture.file} has no {output}: {reason(error)}.")

    def _lose(self, picture: Picture, why: str) -> None:
        self.lost[str(picture.file)] = why
        if picture.file != self._job.path:  # A single image's problem is the run's error.
            log.warning("%s", why)


def segment_images(job: Job, labeller: Labeller, advance: Advance | None = None) -> Report:
    images = _ImageJob(job, labeller)
    pending = images.pending()
    if done := len(job.pictures) - len(pending):
        log.info("%d of %d images are already complete in %s.", done, len(job.pictures), job.folder)
    images.run(counted(pending, advance, "Segmenting", len(pending)))
    status, problem = PARTIAL if images.lost else COMPLETE, next(iter(images.lost.values()), None)
    identity = labeller.identity_of(job) | labeller.fallback()
    return Report(job, status, problem, len(job.pictures) - len(images.lost), images.lost, identity)
