"""A video in; numbered label files, and an overlay with the input's timing and shape, out."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from informer_model.batch.jobs import COMPLETE, PARTIAL, UNFINISHED, Advance, Job, Report
from informer_model.batch.marks import make_mark, read_mark, write_marked
from informer_model.batch.overlap import overlap
from informer_model.batch.pictures import OUTPUTS, counted, open_stills, result_file
from informer_model.batch.results import SUMMARY_FILE, Labeller, Summary, locked, read_summary, stands, write_summary
from informer_model.core.errors import InformerError, reason
from informer_model.core.files import refuse_existing, remove_drafts
from informer_model.media.images import open_image
from informer_model.media.video import VideoFrame, VideoReader, VideoWriter, write_video
from informer_model.perception.frames import Result

log = logging.getLogger(__name__)
OVERLAY_FILE = "overlay.mp4"
_FILE_OUTPUTS = tuple(output for output in OUTPUTS if output != "overlay")


def _numbered_files(folder: Path, outputs: tuple[str, ...] = _FILE_OUTPUTS) -> Iterator[Path]:
    for output in outputs:
        yield from sorted(file for file in (folder / output).glob("??????*.png") if file.stem.isdecimal())


def _overlay_frames(folder: Path) -> int:
    try:
        return VideoReader(folder / OVERLAY_FILE).frames or 0
    except InformerError:
        return 0


def _unmarked_results(folder: Path) -> list[Path]:
    """Releases before the marks: one file for each frame of the overlay beside them, evenly numbered from 0."""
    frames, found = _overlay_frames(folder), []
    for output in _FILE_OUTPUTS:
        files = [file for file in _numbered_files(folder, (output,)) if not read_mark(file)][:frames]
        step = int(files[1].stem) if len(files) > 1 else 1
        if step and [int(file.stem) for file in files] == list(range(0, frames * step, step)):
            found += files
    return found


class _VideoJob:
    def __init__(self, job: Job, labeller: Labeller, identity: Summary) -> None:
        self._job, self._labeller, self._identity = job, labeller, identity
        self._stills = open_stills(job, labeller)
        self._video = VideoReader(job.path, labeller.options.bit_depth or self._stills.camera.settings.bit_depth)
        self._mark = make_mark("video", labeller.identity, identity["input_sample"], labeller.options.every)
        self._file_outputs = tuple(output for output in job.outputs if output in _FILE_OUTPUTS)
        self._overlay_file = job.folder / OVERLAY_FILE
        self._overlay: VideoWriter | None = None
        self._frames_out = self._frames_kept = 0

    def make_room(self, last: Summary | None) -> None:
        """Delete what other runs of ours wrote. What this one wrote before it stopped is kept, unless --overwrite."""
        folder, overwrite = self._job.folder, self._labeller.options.overwrite
        marks = {file: read_mark(file) or "" for file in _numbered_files(folder)}
        ours = [file for file, mark in marks.items() if mark.startswith("informer video")]
        if not overwrite:
            for file in marks.keys() - set(ours if last else [file for file in ours if marks[file] == self._mark]):
                if file.parent.name in self._file_outputs:
                    refuse_existing(file)
            if last is None:
                refuse_existing(self._overlay_file)
                refuse_existing(folder / SUMMARY_FILE)
        stale = [file for file in ours if overwrite or (last and marks[file] != self._mark)]
        if overwrite and last is None:
            stale += _unmarked_results(folder)
        if stale or (overwrite and last):
            self._overlay_file.unlink(missing_ok=True)
        for file in stale:
            file.unlink()
        for place in (folder, *(folder / output for output in _FILE_OUTPUTS)):
            remove_drafts(place)

    def run(self, advance: Advance | None) -> Summary:
        self._summarize(UNFINISHED, None)
        try:
            self._segment_frames(advance)
        except BaseException as error:
            with suppress(OSError):  # On a full disk, the first summary stays.
                self._summarize(UNFINISHED, reason(error))
            raise
        if self._frames_kept:
            log.info("Went on after the %d frames that were done.", self._frames_kept)
        foreign = [file for file in _numbered_files(self._job.folder) if read_mark(file) != self._mark]
        if foreign:
            log.warning("%d numbered files, such as %s, are not this run's. They are kept.", len(foreign), foreign[0])
        return self._summarize(PARTIAL if self._video.damage else COMPLETE, self._video.damage)

    def _summarize(self, status: str, problem: str | None) -> Summary:
        lost = self._video.lost
        counts = {"frames_in": self._video.decoded + lost, "frames_out": self._frames_out, "frames_lost": lost}
        summary = self._identity | self._labeller.fallback() | {"status": status, "problem": problem} | counts
        write_summary(self._job.folder / SUMMARY_FILE, summary)
        return summary

    def _segment_frames(self, advance: Advance | None) -> None:
        video, every = self._video, self._labeller.options.every
        total = -(-video.frames // every) if video.frames else None
        with ExitStack() as stack:
            if "overlay" in self._job.outputs:
                self._overlay = stack.enter_context(
                    write_video(self._overlay_file, video.rate / every, video.time_base)
                )
            overlap(counted(video.timed(every), advance, self._job.path.name, total), self._segment, self._save)

    def _file(self, output: str, frame: VideoFrame) -> Path:
        return result_file(self._job.folder, output, f"{frame.number:06d}")

    def _segment(self, frame: VideoFrame) -> Result | None:
        """An MP4 cannot be continued. But frames that were done are painted from their labels, without the model."""
        segmenter = self._labeller.segmenter
        needed = {*self._file_outputs, "labels"} if self._overlay else self._file_outputs
        if any(read_mark(self._file(output, frame)) != self._mark for output in needed):
            return self._stills.segment(segmenter, frame.image)
        self._frames_kept += 1
        if not self._overlay:
            return None
        labels = np.asarray(open_image(self._file("labels", frame)))
        return Result(self._stills.frame(frame.image), labels, np.zeros_like(labels), segmenter.classes)

    def _save(self, frame: VideoFrame, result: Result | None) -> None:
        for output, drawn in self._stills.pictures(result).items() if result else ():
            if self._overlay and output == "overlay":
                self._overlay.write_timed(frame._replace(image=drawn))
            elif read_mark(self._file(output, frame)) != self._mark:
                write_marked(self._file(output, frame), drawn, self._mark)
        self._frames_out += 1


def _is_all_there(job: Job, last: Summary) -> bool:
    def frames_of(output: str) -> int:
        if output == "overlay":  # That of a stopped run plays too.
            return _overlay_frames(job.folder)
        return sum(read_mark(file) is not None for file in _numbered_files(job.folder, (output,)))

    return all(frames_of(output) >= last["frames_out"] for output in job.outputs)


def segment_video(job: Job, labeller: Labeller, advance: Advance | None = None) -> Report:
    folder, identity = job.folder, labeller.identity_of(job)
    if (folder / OVERLAY_FILE).resolve() == job.path.resolve():
        raise InformerError(f"The overlay would replace the input {job.path}. Choose another --out.")
    video = _VideoJob(job, labeller, identity)
    with locked(folder / ".video.lock", folder):
        last = read_summary(folder / SUMMARY_FILE)
        if last and "input_sample" not in last:
            if not labeller.options.overwrite or "input_bytes" in last:
                raise InformerError(f"{folder} holds the results of images or a bag. Choose another --out.")
            last = None
        if last and not labeller.options.overwrite:
            if last.get("input") != identity["input"] and last.get("frames_out"):  # even if that is unfinished
                raise InformerError(
                    f"{folder} holds the results of {last.get('input')}. Choose another --out, or pass --overwrite."
                )
            # Other outputs may be added to a finished result.
            same_outputs = identity | {"settings": identity["settings"] | {"outputs": last["settings"].get("outputs")}}
            if stands(last, same_outputs, folder) and _is_all_there(job, last):
                log.info("%s is already %s.", folder, last["status"])
                return Report(job, last["status"], last["problem"], last["frames_out"])
        video.make_room(last)
        summary = video.run(advance)
    if summary["problem"]:
        log.warning("%s", summary["problem"])
    log.info("Segmented %s into %s", job.path, folder)
    return Report(job, summary["status"], summary["problem"], summary["frames_out"])
