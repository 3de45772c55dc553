"""Images as arrays: the limit on their size, resizing and rotation."""

from __future__ import annotations

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.errors import InformerError
from informer_model.core.sizes import Size

Pixels = NDArray[np.uint8]
_Scalar = TypeVar("_Scalar", np.uint8, np.int32)
MAX_PIXELS = 64_000_000
_ROTATIONS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


def check_pixel_count(width: int, height: int) -> None:
    if min(width, height) <= 0 or width * height > MAX_PIXELS:
        raise InformerError(f"a frame of {width}x{height} is empty or over {MAX_PIXELS // 10**6} megapixels")


def size_of(image: NDArray[np.generic]) -> Size:
    return Size(image.shape[1], image.shape[0])


def rounded(levels: NDArray[np.number]) -> Pixels:
    """Round, and clip to 0..255."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(levels, 0)), np.uint8)


def resize_image(image: Pixels, size: Size) -> Pixels:
    if size_of(image) == size:
        return image
    shrinks = size[0] < image.shape[1] and size[1] < image.shape[0]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def resize_frame(image: Pixels, size: Size) -> Pixels:
    """Approximate `resize_image` several times as fast, by halving first, which OpenCV does quickly."""
    while image.shape[1] >= 2 * size.width and image.shape[0] >= 2 * size.height:
        half = Size(image.shape[1] // 2, image.shape[0] // 2)
        # At exactly a half, linear interpolation equals area averaging. For an odd side it is close.
        image = np.asarray(cv2.resize(image, half, interpolation=cv2.INTER_LINEAR))
    if size_of(image) == size:
        return np.ascontiguousarray(image)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR))


def turn(image: Pixels, quarter_turns: int) -> Pixels:
    """Rotate clockwise."""
    if quarter_turns % 4 == 0:
        return image
    return np.asarray(cv2.rotate(image, _ROTATIONS[quarter_turns % 4]))


def resize_labels(labels: Pixels, size: Size) -> Pixels:
    if size[1] <= labels.shape[0]:
        return _nearest(labels, size)
    # Copying whole rows is several times as fast as picking pixels, so the columns become rows first.
    columns = _with_rows(np.asarray(cv2.transpose(labels), np.uint8), size[0])
    return _with_rows(np.asarray(cv2.transpose(columns), np.uint8), size[1])


def source_rows(height: int, count: int) -> NDArray[np.int32]:
    """For each of `count` rows, the nearest of `height` rows."""
    return _nearest(np.arange(height, dtype=np.int32)[:, None], Size(1, count))[:, 0]


def _with_rows(image: Pixels, count: int) -> Pixels:
    return image.take(source_rows(len(image), count), axis=0)


def _nearest(image: NDArray[_Scalar], size: Size) -> NDArray[_Scalar]:
    # Plain INTER_NEAREST shifts the picture by half a pixel.
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT))
