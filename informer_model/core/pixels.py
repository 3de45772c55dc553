"""Pictures as arrays: their limit, their size and resizing."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.errors import InformerError
from informer_model.core.sizes import Size

Pixels = NDArray[np.uint8]
MAX_PIXELS = 64_000_000


def check_pixel_count(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InformerError(f"a frame of {width}x{height} is empty or over {MAX_PIXELS // 10**6} megapixels")


def size_of(image: NDArray[np.generic]) -> Size:
    return Size(image.shape[1], image.shape[0])


def resize_image(image: Pixels, size: Size) -> Pixels:
    if size_of(image) == size:
        return image
    shrinks = size[0] < image.shape[1] and size[1] < image.shape[0]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def resize_labels(labels: Pixels, size: Size) -> Pixels:
    # Plain INTER_NEAREST shifts the picture by half a pixel.
    return np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
