"""A training crop that is being drawn on, and the noise and blending that every drawing uses."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.pixels import Pixels, rounded, size_of
from informer_model.core.sizes import Size

Floats = NDArray[np.float32]
Box = tuple[slice, slice]  # rows and columns
_CAMERA_HEIGHT = 1.4  # metres
_BLUR_REACH = 12  # pixels


@dataclass
class Canvas:
    image: Floats  # RGB from 0 to 255
    targets: Pixels
    horizon: float  # a row, which may lie outside the crop
    is_ground: NDArray[np.bool_]  # by target

    @property
    def size(self) -> Size:
        return size_of(self.targets)

    @property
    def ground(self) -> NDArray[np.bool_]:
        return np.asarray(cv2.LUT(self.targets, self.is_ground.view(np.uint8)), np.uint8).view(np.bool_)

    @property
    def brightness(self) -> np.float32:
        """The mean level of a sample of the pixels."""
        return self.image[::8, ::8].mean()

    def pixels(self) -> Pixels:
        return rounded(self.image)

    def part(self, box: Box) -> Canvas:
        """A view, so drawing on it draws on this canvas. Most drawings are small, and a GPU waits for them."""
        return Canvas(self.image[box], self.targets[box], self.horizon - box[0].start, self.is_ground)

    def around(self, left: float, top: float, right: float, bottom: float) -> Box:
        """The rows and columns of this rectangle that are in the crop, with room for a blurred edge."""
        width, height = self.size
        rows = slice(max(0, int(top) - _BLUR_REACH), min(height, int(bottom) + _BLUR_REACH))
        return rows, slice(max(0, int(left) - _BLUR_REACH), min(width, int(right) + _BLUR_REACH))

    def pixels_per_metre(self, row: float) -> float:
        """Return the scale of an object that stands on flat ground at this row."""
        return max(row - self.horizon, 1) / _CAMERA_HEIGHT

    def row_scales(self) -> Floats:
        """Return the pixels per metre of every row, as [height, 1]."""
        return np.array([[self.pixels_per_metre(row)] for row in range(self.size.height)], np.float32)

    def ground_spot(self, rng: np.random.Generator) -> tuple[int, int] | None:
        """Pick a column and a row on the ground. Rows are equally likely, so that far ground is picked too."""
        ground = self.ground
        rows = np.flatnonzero(ground.sum(1) > 0.05 * self.size.width)
        rows = rows[rows > self.horizon + 4]
        if not len(rows):
            return None
        row = int(rng.choice(rows))
        return int(rng.choice(np.flatnonzero(ground[row]))), row

    def blend(self, layer: Floats, alpha: Floats) -> None:
        left, top, width, height = cv2.boundingRect((alpha != 0).view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        self.image[box] += alpha[box][..., None] * (np.broadcast_to(layer, self.image.shape)[box] - self.image[box])


def noise(size: Size, cell: float, rng: np.random.Generator, octaves: int = 3) -> Floats:
    """[height, width] with mean 0 and a deviation of about 1. Its largest blotches are `cell` pixels wide."""
    total = np.zeros(size.shape, np.float32)
    for octave in range(octaves):
        cells = [int(side / max(cell / 2**octave, 1)) + 2 for side in size.shape]
        coarse = rng.standard_normal(cells, dtype=np.float32)
        total += cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) / 2**octave
    return total


def blur(image: Floats, sigma: float) -> Floats:
    if sigma < 4:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), max(sigma, 0.01)), np.float32)
    # A wide blur at full size would take longer than the rest of the sample.
    size = size_of(image)
    small = cv2.resize(image, [max(2, round(2 * side / sigma)) for side in size], interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), 2), size), np.float32)


def refracted(image: Floats, right: Floats, down: Floats) -> Floats:
    """Take each pixel from so far to its right and below it."""
    rows, columns = np.indices(image.shape[:2], np.float32)
    maps = ((columns + right).astype(np.float32), (rows + down).astype(np.float32))
    return np.asarray(cv2.remap(image, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT), np.float32)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def any_color(rng: np.random.Generator) -> Floats:
    """Mostly dull, as most things are."""
    saturation = rng.random() ** 2
    return np.clip(rng.uniform(15, 230) * (1 + saturation * rng.uniform(-1, 1, 3)), 0, 255).astype(np.float32)


def filled(size: Size, corners: NDArray[np.floating]) -> Floats:
    """1 inside a polygon of [count, 2] columns and rows, with smooth edges."""
    mask = np.zeros(size.shape, np.uint8)
    cv2.fillPoly(mask, [np.round(corners * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    return np.divide(mask, 255, dtype=np.float32)


def blob_corners(rng: np.random.Generator) -> NDArray[np.float64]:
    """An irregular outline around the origin, within a radius of about 1."""
    count = int(rng.choice((5, 7, 10, 24)))
    angles = (np.arange(count) + rng.uniform(-0.4, 0.4, count)) * 2 * np.pi / count
    waves = sum(rng.uniform(0, 0.3 / order) * np.sin(order * angles + rng.uniform(0, 7)) for order in (1, 2, 3, 5))
    return (0.8 + waves + rng.uniform(-0.06, 0.06, count))[:, None] * np.stack((np.cos(angles), np.sin(angles)), 1)
