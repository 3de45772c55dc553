"""The folder that goes to a labelling tool: the picked frames, where they came from, and the model's labels."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from informer_model.batch.selection.candidates import Place
from informer_model.batch.selection.shortlist import Pick
from informer_model.core.classes import GROUP_OF, IGNORE, LabelClass, plain_name
from informer_model.core.errors import InformerError
from informer_model.core.files import atomic, sha256
from informer_model.core.pixels import Pixels
from informer_model.core.progress import track
from informer_model.data import cvat
from informer_model.data.frame_list import FRAME_LIST, SENT_CLASSES, FrameRow, write_frame_list
from informer_model.media.images import write_image
from informer_model.media.logs import LogFrame, read_frames
from informer_model.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)


def class_lookup(model: Sequence[LabelClass], team: Sequence[LabelClass]) -> Pixels:
    """The team's id for each of the model's: by name, or else by group, so that a truck is at least a car."""
    ids = {plain_name(item.name): item.id for item in team}
    lookup = np.full(256, IGNORE, np.uint8)
    for item in model:
        name = plain_name(item.name)
        lookup[item.id] = ids.get(name, ids.get(GROUP_OF.get(name, name), IGNORE))
    if unknown := [item.name for item in team if item.id not in lookup and plain_name(item.name) != cvat.BACKGROUND]:
        log.info("The model does not know %s. Those have to be drawn.", ", ".join(unknown))
    if unwanted := [item.name for item in model if lookup[item.id] == IGNORE]:
        log.info("The class list lacks %s. Those are left as background.", ", ".join(unwanted))
    return lookup


def write_selection(
    out: Path, picks: Sequence[Pick], segmenter: Segmenter, classes: Sequence[LabelClass], bit_depth: int | None
) -> None:
    lookup = class_lookup(segmenter.classes, classes)
    reasons = {pick.candidate.place: pick.reason for pick in picks if pick.candidate.place}
    rows: dict[Place, FrameRow] = {}

    def labelled_frames(folder: Path) -> Iterator[tuple[str, Pixels, Pixels]]:
        for place, frame in track(_read_again(list(reasons), bit_depth), "Writing", len(reasons)):
            name = _save(frame, folder)
            stamp = "" if frame.stamp is None else f"{frame.stamp // 10**9}.{frame.stamp % 10**9:09d}"
            number = frame.file.name if frame.log.kind == "images" else str(frame.number)
            rows[place] = FrameRow(
                f"{name}.png", str(frame.log.path.absolute()), frame.topic, stamp, number, reasons[place]
            )
            yield name, frame.image, lookup[segmenter(frame.image).labels]

    with atomic(out) as draft:
        (draft / "images").mkdir(parents=True)
        cvat.write_zip(draft / "cvat.zip", classes, labelled_frames(draft / "images"))
        if len(rows) < len(reasons):
            raise InformerError("The logs changed while they were read. Run this again when they are complete.")
        write_frame_list(draft / FRAME_LIST, [rows[place] for place in reasons])
        (draft / "cvat_labels.json").write_text(cvat.task_labels(classes), encoding="utf-8")
        with (draft / SENT_CLASSES).open("w", encoding="utf-8", newline="") as file:
            colors = cvat.label_colors(classes)
            listed = [(item.id, item.name, *colors[cvat.cvat_name(item.name)]) for item in classes]
            csv.writer(file).writerows([("id", "name", "r", "g", "b"), *listed])


def _read_again(places: Sequence[Place], bit_depth: int | None) -> Iterator[tuple[Place, LogFrame]]:
    """Decoding twice costs less than keeping every frame that might win."""
    for source in {id(place.log): place.log for place in places}.values():
        own = [place for place in places if place.log is source]
        if source.kind == "images":
            for place in sorted(own, key=lambda item: item.number):
                yield place, next(read_frames([replace(source, images=(place.file,))], bit_depth=bit_depth))
            continue
        wanted = {(place.topic, place.number): place for place in own}
        for frame in read_frames([source], sorted({place.topic for place in own if place.topic}), bit_depth=bit_depth):
            if found := wanted.pop((frame.topic, frame.number), None):
                yield found, frame
            if not wanted:
                break


def _save(frame: LogFrame, folder: Path) -> str:
    """Under a name that every tool accepts. Its end is of the content, so that two selections can be merged."""
    origin = frame.file.stem if frame.log.kind == "images" else f"{frame.file.stem}_{frame.topic}"
    stem = re.sub(r"[^A-Za-z0-9]+", "_", origin).strip("_")[:80] or "frame"
    if frame.log.kind != "images":
        stem += f"_{frame.number:06d}"
    write_image(path := folder / "unnamed.png", frame.image)
    return path.rename(folder / f"{stem}_{sha256(path)[:6]}.png").stem
