"""What stays in a camera's picture while the vehicle moves, summed up frame by frame."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.batch.views import Sketch, changed_share, sketch
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels, resize_image, size_of
from informer_model.core.sizes import Size, format_size
from informer_model.media.logs import LogFrame
from informer_model.perception.health import blindness

Map = NDArray[np.float32]
MIN_VIEWS = 20
_AREA = 320 * 180
_BLACK_LEVEL = 20  # keeps the noise of dark pixels from counting as contrast
_FAINT_EDGE = 0.01  # in log brightness a pixel
_MIN_CHANGED_SHARE = 0.12
_MAX_STEADY_SHARE = 0.6  # of the edges above the bottom third


class Steadiness(NamedTuple):
    edges: Map  # [height, width, (down, right)]: of length 1 where every view has an edge that faces that way
    change: Map  # how much the detail differs between views
    brightness: Map
    example: Pixels  # a whole frame


def measure(frames: Iterable[LogFrame], origin: str) -> Steadiness:
    """Only new views count, or a long wait at a red light would make the junction a part of the vehicle."""
    first = last_view = None
    seen = views = 0
    for frame in frames:
        if first is None:
            first, example = frame, frame.image
            scale = math.sqrt(_AREA / size_of(frame.image).area)
            size = Size(*(max(16, round(side * scale)) for side in size_of(frame.image)))
            directions, slopes, squares = np.zeros((3, *size.shape, 3, 2))
            brightness, strength = np.zeros((2, *size.shape))
        _check_same_camera(first, frame)
        if blindness(frame.image):
            continue
        seen += 1
        view = sketch(frame.image)
        if last_view is not None and not _has_moved(view, last_view):
            continue
        views, last_view = views + 1, view
        if views == MIN_VIEWS // 2:
            example = frame.image
        # Logarithms, so that a change of exposure changes no slope.
        levels = np.log(resize_image(frame.image, size).astype(np.float32) + _BLACK_LEVEL)
        slope = np.stack(np.gradient(cv2.GaussianBlur(levels, (0, 0), 0.8), axis=(0, 1)), -1)
        direction = slope / (np.linalg.norm(slope, axis=-1, keepdims=True) + _FAINT_EDGE)
        directions += direction
        strength += np.linalg.norm(direction, axis=-1).max(-1)
        slopes += slope
        squares += slope**2
        brightness += levels.mean(-1)

    if seen < MIN_VIEWS:
        raise InformerError(
            f"{origin} is too short: it has {seen} frames that are not covered or blinded, and {MIN_VIEWS} different "
            "views are needed. Record a minute of driving, with turns."
        )
    lengths = np.linalg.norm(directions / views, axis=-1)
    edges = np.take_along_axis(directions / views, lengths.argmax(-1)[..., None, None], 2)[:, :, 0]  # the best colour
    scene = slice(0, 2 * size.height // 3)
    detailed = strength[scene] / views > 0.6
    stands = (
        detailed.any() and (lengths.max(-1)[scene] > 0.8 * strength[scene] / views)[detailed].mean() > _MAX_STEADY_SHARE
    )
    if stands or views < MIN_VIEWS:
        how = (
            "never moves"
            if stands and (views <= 2 or views >= MIN_VIEWS)
            else "moves too little, or the log is too short"
        )
        raise InformerError(
            f"The vehicle {how} in {origin}, so its parts cannot be told from the scene. "
            "Record a minute of driving, with turns."
        )
    change = np.sqrt(np.maximum(squares / views - (slopes / views) ** 2, 0).mean((-1, -2)))
    return Steadiness(
        edges.astype(np.float32), change.astype(np.float32), (brightness / views).astype(np.float32), example
    )


def _has_moved(view: Sketch, last: Sketch) -> bool:
    """Driving changes both sides of the picture, and someone who walks by only one."""
    return min(map(changed_share, np.hsplit(view, 2), np.hsplit(last, 2))) >= _MIN_CHANGED_SHARE


def _check_same_camera(first: LogFrame, frame: LogFrame) -> None:
    if frame.topic != first.topic:
        names = " and ".join(item.topic or str(item.log.path) for item in (first, frame))
        raise InformerError(f"A mask is for one camera, and there are {names}. Give one log, and one --topic.")
    sizes = size_of(first.image), size_of(frame.image)
    if not math.isclose(*(size.width / size.height for size in sizes), rel_tol=0.02):
        raise InformerError(
            f"A mask is for one camera, but {first.file} is {format_size(sizes[0])} "
            f"and {frame.file} is {format_size(sizes[1])}. Give the frames of one."
        )
