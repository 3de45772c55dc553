"""A teacher labels unlabelled logs once, into a cache that resumes and that several runs may share.

For each log the cache has a folder of frames (NAME.jpg) and their labels (NAME.png). A label is a position in the
teacher's classes, or 255 where it is in doubt.
"""

from __future__ import annotations

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from informer_model.core import lineage
from informer_model.core.classes import (
    CITYSCAPES,
    GROUPS,
    IGNORE,
    OBSTACLE,
    LabelClass,
    Meaning,
    members,
    plain_name,
)
from informer_model.core.errors import InformerError
from informer_model.core.files import refuse_existing, write_text
from informer_model.core.model_info import SHIPPED, UNSPECIFIED
from informer_model.core.pixels import Pixels, resize_image, size_of
from informer_model.core.progress import track
from informer_model.core.sizes import Size
from informer_model.data.datasets import Dataset, Pair
from informer_model.data.label_sets import LabelSet
from informer_model.media.images import write_image
from informer_model.perception.log_feed import FedFrame, LogOptions, fed_frames
from informer_model.perception.parameters import Parameters
from informer_model.runtime.outputs import UNKNOWN_REASON, UnknownReason, unknown_reason
from informer_model.runtime.segmenter import Segmenter
from informer_model.runtime.source import ModelSource
from informer_model.sources.search import find_logs
from informer_model.training.config import TrainConfig
from informer_model.training.detector import Detector, refine
from informer_model.training.resume import CHECKPOINT_FILE, differences

log = logging.getLogger(__name__)
_RECORD = "teacher.json"
_COUNTING_STRIDE = 10
_STORED_AREA = 4  # times the teacher's input, which is what a crop at scale 2 needs


class Teacher:
    def __init__(self, config: TrainConfig, classes: Sequence[LabelClass]) -> None:
        """`classes` are the student's."""
        self.config, self.settings = config, config.teaching
        has_own_classes = any(item.name not in (*CITYSCAPES, OBSTACLE.name) and item.id != IGNORE for item in classes)
        self.name = config.teacher or (config.init if has_own_classes and config.init else "large")
        self.source = ModelSource(self.name)
        self.cache = (self.settings.cache or config.out / "teacher_labels").expanduser()
        self.meanings = _meanings(self.source.info.classes, classes)
        self._parameters = Parameters.read(self.settings.params) if self.settings.params else Parameters()
        # What the teacher calls unknown for these reasons is taught too, where the student has a class for it.
        self._unknown = {
            reason: names
            for reason in (UnknownReason.OWN_VEHICLE, UnknownReason.UNLABELLED)
            if (names := tuple(item.name for item in classes if unknown_reason(item) == reason))
        }
        if len({members(meaning, classes) for meaning in self.meanings} - {()}) < 2:
            raise InformerError(
                f"The teacher {self.name} knows fewer than two of the classes "
                f"{', '.join(item.name for item in classes)}. Fine-tune a model on them, and give that as the teacher."
            )
        self.meanings += tuple(self._unknown.values())
        for name in config.unlabelled:
            if not self._index(name).is_file() and not self._path(name).exists():
                raise InformerError(f"unlabelled: {self._path(name)} does not exist. Give images, video or bags.")
        self._check_cache()

    def lineage(self) -> list[lineage.Part]:
        parts = lineage.teacher_parts(self.name, self.source.info.parts())
        if self.settings.detector:
            parts.append(lineage.weights_part("teacher", self.settings.detector))
        terms = None if self.config.licence == UNSPECIFIED else self.config.licence
        labeller = lineage.public_name(self.name)
        return parts + [
            lineage.data_part(lineage.public_name(name), terms, labeller, lineage.stated_origin(self._path(name)))
            for name in self.config.unlabelled
        ]

    def datasets(self) -> list[Dataset]:
        """One for each entry of `unlabelled`. What the cache lacks is labelled now."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with FileLock(self.cache / ".lock"):  # Other processes wait here, and then find the work done.
            self._check_cache()
            if not (self.cache / _RECORD).is_file():
                write_text(self.cache / _RECORD, json.dumps(self._record, indent=1) + "\n")
            datasets = [self._dataset(name) for name in self.config.unlabelled]
        for model in ("_segmenter", "_detector"):  # The student needs their memory.
            vars(self).pop(model, None)
        return datasets

    @cached_property
    def _record(self) -> dict[str, Any]:
        """What decides a frame's labels."""
        settings = self.settings.model_dump(mode="json", exclude={"cache", "frames", "share", "topics"})
        settings |= {"params": self._parameters.record(), "unknown": list(map(int, self._unknown)) or None}
        return {"teacher": self.source.fingerprint, **settings}

    def _check_cache(self) -> None:
        record = self.cache / _RECORD
        if not record.is_file():
            if self.cache.is_file() or any(self.cache.glob("[!.]*")):
                refuse_existing(self.cache, "It holds no teacher's labels: choose another teaching.cache")
            return
        changed = list(differences(self._read(record, dict), self._record))
        if changed and not (changed == ["teacher"] and self._outlived_its_teacher()):
            raise InformerError(
                f"{self.cache} was labelled with other settings ({', '.join(changed)}). "
                "Delete it, or choose another teaching.cache."
            )

    def _outlived_its_teacher(self) -> bool:
        """An upgrade replaces a bundled teacher, but keeps its classes' positions. A stopped run keeps its labels."""
        is_labelled = all(self._index(name).is_file() for name in self.config.unlabelled)
        return self.source.path in SHIPPED.values() and is_labelled and (self.config.out / CHECKPOINT_FILE).exists()

    def _read(self, path: Path, kind: type) -> Any:
        try:
            return kind(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InformerError(f"{path} is damaged. Delete {self.cache} to label the frames again.") from None

    def _path(self, name: str) -> Path:
        return self.config.data_root.expanduser() / Path(name).expanduser()

    def _index(self, name: str) -> Path:
        """The list of the frames that were chosen. It is written last, so it marks them as done."""
        return self.cache / _digest(name) / f"frames-{_digest(self.settings.frames, self.settings.topics)}.json"

    def _dataset(self, name: str) -> Dataset:
        index = self._index(name)
        if not index.is_file():
            write_text(index, json.dumps(self._label_logs(name, index.parent)) + "\n")
        pairs = [_pair(index.parent, stem) for stem in self._read(index, list)]
        ids = {position: position for position in (*range(len(self.meanings)), IGNORE)}
        return Dataset(f"{name} (model-labelled)", "unlabelled", name, pairs, LabelSet(self.meanings, ids))

    def _label_logs(self, name: str, folder: Path) -> list[str]:
        logs = find_logs(self._path(name), without=(self.config.out, self.cache))
        options = LogOptions(self.settings.topics, parameters=self._parameters)
        count = sum(len(item.images) for item in logs)
        if streams := [item for item in logs if not item.images]:
            sampled = fed_frames(streams, options._replace(every=_COUNTING_STRIDE), "Counting")
            count += _COUNTING_STRIDE * sum(1 for _ in sampled)
        every = math.ceil(count / self.settings.frames)
        log.info("%s labels 1 in %d of the about %d frames of %s.", self.name, every, count, name)
        stems, found = [], 0
        for fed in track(fed_frames(logs, options._replace(every=every)), "Labelling", math.ceil(count / every)):
            frame = fed.frame
            stamp = None if fed.log.images else frame.stamp
            stems.append(_digest(fed.log.name, frame.camera, frame.file.name, stamp, frame.number))
            pair = _pair(folder, stems[-1])
            if pair.labels.is_file():
                found += 1
                continue
            fed = fed._replace(
                frame=frame._replace(image=_at_most(frame.image, _STORED_AREA * self.source.info.size.area))
            )
            write_image(pair.image, fed.upright(fed.frame.image))
            write_image(pair.labels, self.label(fed))
        if found:
            log.info("%d of these %d frames were in the cache.", found, len(stems))
        return stems

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter.load(self.source.path, size=self.settings.size)

    @cached_property
    def _detector(self) -> Detector | None:
        return Detector(self.settings.detector) if self.settings.detector else None

    def label(self, fed: FedFrame) -> Pixels:
        result = fed.segment(self._segmenter)
        classes = self.source.info.classes
        positions = np.full(256, IGNORE, np.uint8)
        positions[[item.id for item in classes]] = range(len(classes))
        labels = positions[fed.upright(result.labels)]
        sure = fed.upright(result.confidence) >= 255 * self.settings.min_confidence
        names = [item.name for item in classes] + [meaning[0] for meaning in self._unknown.values()]
        if UNKNOWN_REASON in result.other_outputs:
            reasons = fed.upright(result.other_outputs[UNKNOWN_REASON])
            for position, reason in enumerate(self._unknown, len(classes)):
                labels[reasons == reason], sure[reasons == reason] = position, True
        if self._detector:
            labels, sure = refine(labels, sure, self._detector(fed.upright(fed.frame.image)), names)
        return np.where(sure, labels, IGNORE).astype(np.uint8)


def _meanings(taught: Sequence[LabelClass], learned: Sequence[LabelClass]) -> tuple[Meaning, ...]:
    """What each of the teacher's classes says, in the student's spelling. Its car is a truck too, if it knows none."""
    spelling = {plain_name(item.name): item.name for item in learned}
    known = [plain_name(item.name) for item in taught]
    meanings = [(name, *(other for other in GROUPS.get(name, ()) if other not in known)) for name in known]
    return tuple(tuple(spelling.get(name, name) for name in meaning) for meaning in meanings)


def _pair(folder: Path, stem: str) -> Pair:
    return Pair(folder / f"{stem}.jpg", folder / f"{stem}.png")


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _at_most(image: Pixels, area: int) -> Pixels:
    size = size_of(image)
    scale = min(1, math.sqrt(area / size.area))
    return resize_image(image, Size(math.ceil(size.width * scale), math.ceil(size.height * scale)))
