"""A camera's frame and what the model made of it. Stamps and times are nanoseconds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from informer_model.core.classes import LabelClass
from informer_model.core.pixels import Pixels

SECOND = 10**9
TIME_JUMP = SECOND // 4  # A stamp that falls back by less is only out of order.


def stamp_of(header: Any) -> int:
    return int(header.stamp.sec) * SECOND + int(header.stamp.nanosec)


class Frame(NamedTuple):
    camera: str  # its image topic
    image: Pixels
    stamp: int = 0
    frame_id: str = ""
    received: int = 0  # on a steady clock: the node's, or a log's own times
    jpeg_budget: int | None = None  # bytes that the compressed overlay should stay within


class Fault(NamedTuple):
    """Why nothing may be concluded from a camera. Warnings are throttled by `kind`."""

    kind: str
    text: str


class Result(NamedTuple):
    frame: Frame
    labels: Pixels
    confidence: Pixels
    classes: Sequence[LabelClass]
    model_seconds: float = 0.0
    repeated: bool = False  # the very same pixels as a frame just before
    fault: Fault | None = None
