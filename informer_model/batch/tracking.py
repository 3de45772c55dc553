"""The frames of logs, with progress."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from informer_model.core.errors import InformerError
from informer_model.core.progress import track
from informer_model.media.logs import Log, LogFrame, read_frames


def tracked_frames(logs: Sequence[Log], topics: Sequence[str], every: int, bit_depth: int | None) -> Iterator[LogFrame]:
    """The time left is shown where the logs tell their length without being read."""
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
