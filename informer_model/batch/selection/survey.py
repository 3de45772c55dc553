"""One pass over the logs, which ends with the frames to label."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from informer_model.batch.selection.candidates import Candidate, Place, describe
from informer_model.batch.selection.shortlist import Pick, Shortlist
from informer_model.batch.views import Sketch, same_view, sketch
from informer_model.core.errors import InformerError
from informer_model.core.progress import track
from informer_model.media.images import read_rgb
from informer_model.media.logs import Log, LogFrame, read_frames
from informer_model.perception.health import blindness
from informer_model.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)


def tracked_frames(logs: Sequence[Log], topics: Sequence[str], every: int, bit_depth: int | None) -> Iterator[LogFrame]:
    """With progress, and the time left where the logs tell their length without being read."""
    lengths = [length for length in map(_length, logs) if length]
    total = sum(math.ceil(length / every) for length in lengths) if len(lengths) == len(logs) else None
    numbers = {id(item): number for number, item in enumerate(logs, 1)}
    progress = track(read_frames(logs, topics, every, bit_depth), "Looking", total)
    for frame in progress:
        progress.set_postfix_str(f"log {numbers[id(frame.log)]} of {len(logs)}", refresh=False)
        yield frame


def _length(source: Log) -> int | None:
    if source.kind != "video":
        return len(source.images) or None
    from informer_model.media.video import VideoReader

    with suppress(InformerError):  # Reading it will say why.
        return VideoReader(source.path).frames
    return None


def survey(frames: Iterable[LogFrame], segmenter: Segmenter, count: int, labelled: Sequence[Path] = ()) -> list[Pick]:
    shortlist = Shortlist(count, segmenter.classes, _describe_labelled(labelled, segmenter))
    tally: Counter[str] = Counter()
    last_views: dict[str, Sketch] = {}  # of each camera
    for frame in frames:
        if blindness(frame.image):
            tally["blind"] += 1
            continue
        view = sketch(frame.image)
        if frame.topic in last_views and same_view(view, last_views[frame.topic]):
            tally["repeated"] += 1
            continue
        tally["judged"] += 1
        last_views[frame.topic] = view
        shortlist.add(describe(Place.of(frame), frame.image, view, segmenter(frame.image), segmenter.classes))
    picks = shortlist.picks()
    summary = (
        f"Of {sum(tally.values())} frames, {tally['blind']} were covered or blinded, "
        f"and {tally['repeated']} showed the same as the one before."
    )
    if not picks:
        raise InformerError(f"No frame is worth labelling. {summary} Any others were labelled before.")
    log.info("%s", summary)
    if len(picks) < count:
        log.warning("Only %d frames, not %d, differ from each other and from those labelled before.", len(picks), count)
    return picks


def _describe_labelled(paths: Sequence[Path], segmenter: Segmenter) -> list[Candidate]:
    described = []
    for path in track(paths, "Labelled before") if paths else ():
        try:
            image = read_rgb(path)
        except InformerError as error:
            log.warning("%s", error)
            continue
        described.append(describe(None, image, sketch(image), segmenter(image), segmenter.classes))
    return described
