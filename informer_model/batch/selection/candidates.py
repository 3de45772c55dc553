"""What is remembered of a frame while the rest of the logs go by: a few kB, and no picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.batch.views import Sketch
from informer_model.core.classes import LabelClass
from informer_model.core.pixels import Pixels, resize_image, resize_labels
from informer_model.core.sizes import Size
from informer_model.media.logs import Log, LogFrame
from informer_model.runtime.segmenter import Segmentation

_SAMPLED, _GRID = Size(192, 108), Size(4, 3)
_VISIBLE_SHARE = 0.001


@dataclass(frozen=True, eq=False)
class Place:
    """Where to find a frame again."""

    log: Log
    topic: str
    number: int
    stamp: int | None
    file: Path

    @classmethod
    def of(cls, frame: LogFrame) -> Place:
        return cls(frame.log, frame.topic, frame.number, frame.stamp, frame.file)


@dataclass(frozen=True, eq=False)
class Candidate:
    place: Place | None  # None for a frame that was labelled before
    sketch: Sketch
    looks: NDArray[np.float32]  # the classes and the colour in each part of the frame
    visible: NDArray[np.bool_]  # for each of the model's classes
    doubt: float  # 1 less the mean confidence


def describe(
    place: Place | None, image: Pixels, sketch: Sketch, result: Segmentation, classes: Sequence[LabelClass]
) -> Candidate:
    labels = resize_labels(result.labels, _SAMPLED)
    cells = labels.reshape(_GRID.height, _SAMPLED.height // _GRID.height, _GRID.width, -1)
    shares = np.stack([(cells == item.id).mean((1, 3)) for item in classes], -1)
    # Roots, so that a small person counts beside a large road.
    looks = np.dstack((np.sqrt(shares), resize_image(image, _GRID) / 255)).astype(np.float32).ravel()
    doubt = 1 - cv2.mean(result.confidence)[0] / 255
    return Candidate(place, sketch, looks, shares.mean((0, 1)) > _VISIBLE_SHARE, doubt)
