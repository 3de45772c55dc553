"""Augmentation. The defaults are Mask2Former's for Cityscapes; the options that are off by default are ours."""

from __future__ import annotations

import math
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from informer_model.core.pixels import Pixels, rounded, size_of
from informer_model.core.settings import Settings
from informer_model.core.sizes import Size, SizeField

Chance = Annotated[float, Field(ge=0, le=1)]
_TAIL_LIGHT = np.array((1, 0.15, 0.1), np.float32)


class Augmentation(Settings):
    crop: SizeField = Size(1024, 512)
    scale: tuple[PositiveFloat, PositiveFloat] = (0.5, 2.0)  # 1 gives a frame the model's pixel count
    flip: Chance = 0.5
    color: Chance = 0.5
    blur: Chance = 0.0
    night: Chance = 0.0
    unlit: Chance = 0.0  # night as a camera sees it: a dark sky, pools of light and glare
    open_sky: Chance = 0.0  # of those night crops: lower the skyline
    rare: Chance = 0.0  # aim the crop at a rare class
    paste: Chance = 0.0  # paste a rare class from another frame
    # Instance statistics depend on the field of view, so a run on small crops ends on larger ones.
    late_crop: SizeField | None = None
    late_share: Chance = 0.15


def random_window(
    labels: Pixels, crop: Size, pixels: float, focus: int | None, rng: np.random.Generator
) -> tuple[slice, slice]:
    """The rows and columns that give `crop` with the frame scaled to `pixels`, around some pixel labelled `focus`.

    A frame smaller than the crop is enlarged, since padding would enter the instance statistics.
    """
    frame = np.array(size_of(labels))
    scale = max(math.sqrt(pixels / frame.prod()), *(np.array(crop) / frame))
    window = np.clip(np.round(np.array(crop) / scale), 1, frame).astype(int)
    corner = rng.integers(frame - window + 1)
    if focus is not None and len(spots := np.flatnonzero(labels == focus)):
        row, column = divmod(int(rng.choice(spots)), frame[0])
        corner = np.clip((column, row) - window * rng.uniform(0.15, 0.85, 2), 0, frame - window).astype(int)
    return slice(corner[1], corner[1] + window[1]), slice(corner[0], corner[0] + window[0])


def distort(image: Pixels, settings: Augmentation, rng: np.random.Generator) -> Pixels:
    levels = np.arange(256, dtype=np.float32) / 255
    if rng.random() < settings.color:
        levels = np.clip(levels + rng.uniform(-32, 32) / 255, 0, 1)
    if rng.random() < settings.color:
        levels = np.clip(levels * rng.uniform(0.5, 1.5), 0, 1)
    hsv = cv2.cvtColor(cv2.LUT(image, levels), cv2.COLOR_RGB2HSV)
    if rng.random() < settings.color:
        hsv[..., 1] = np.minimum(hsv[..., 1] * rng.uniform(0.5, 1.5), 1)
    if rng.random() < settings.color:
        hue = hsv[..., 0] + rng.uniform(-36, 36)
        hsv[..., 0] = hue - 360 * np.floor(hue / 360)  # `%` takes longer than the rest of this function.
    light = np.clip(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), 0, 1)
    if rng.random() < settings.blur:
        light = np.asarray(cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1.8), sigmaY=rng.uniform(0.5, 1.8)))
    if rng.random() < settings.night:
        tint = (rng.uniform(0.4, 0.9) * rng.uniform(0.75, 1.1, 3)).astype(np.float32)
        noise = rng.standard_normal(light.shape, dtype=np.float32) * rng.uniform(0, 0.025)
        light = light ** rng.uniform(1.2, 2.2) * tint + noise
    return rounded(light * 255)


def _smooth_noise(size: Size, cells: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """[height, width, 1], from about 0 to 1."""
    coarse = rng.random((cells, cells), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC), np.float32).clip(0, 1)[..., None]


def above_a_skyline(size: Size, horizon: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """What lies above made-up roofs or treetops.

    City streets show little sky, so a model that learns the night from them takes any dark area for trees.
    """
    are_roofs = rng.random() < 0.5
    tops = rng.uniform(0.1, 0.7, (1, rng.integers(2, 10))) * size.height * rng.uniform(0.2, 1)
    heights = cv2.resize(tops, (size.width, 1), interpolation=cv2.INTER_NEAREST if are_roofs else cv2.INTER_CUBIC)
    rows = np.arange(size.height)[:, None] + (
        0 if are_roofs else 0.1 * size.height * _smooth_noise(size, 30, rng)[..., 0]
    )
    return np.asarray(rows < horizon - heights)


def unlit(image: Pixels, sky: NDArray[np.bool_], rng: np.random.Generator) -> Pixels:
    """A day frame by night. Dimming alone leaves the sky the brightest thing, so a dark one is taken for trees."""
    size = size_of(image)
    lamp_color = np.array((1, rng.uniform(0.65, 1), rng.uniform(0.35, 1)), np.float32)
    # Lamps and headlights reach the ground, and little above it.
    height = np.linspace(rng.uniform(0.15, 0.8), 1, size.height, dtype=np.float32)[:, None, None]
    lighting = (0.2 + _smooth_noise(size, 4, rng) ** 2) * height * rng.uniform(0.6, 1.5)
    light = (image.astype(np.float32) / 255) ** rng.uniform(0.9, 1.5) * lighting * lamp_color
    sky_color = (rng.uniform(0, 0.4) ** 2 * rng.uniform(0.6, 1.2, 3)).astype(np.float32)
    cover = cv2.GaussianBlur(cv2.dilate(sky.astype(np.float32), np.ones((3, 3), np.uint8)), (0, 0), 1.2)[..., None]
    light += cover * (sky_color * (0.6 + 0.6 * _smooth_noise(size, 3, rng)) - light)
    rows, columns = (np.arange(length, dtype=np.float32) for length in size.shape)
    for _ in range(rng.integers(7)):
        row, column = rng.integers(size.shape)
        if not sky[row, column] or rng.random() < 0.3:
            distance = ((rows[:, None] - int(row)) ** 2 + (columns - int(column)) ** 2) / rng.uniform(1.5, 7) ** 2
            light += (1.5 / (1 + distance))[..., None] * (lamp_color if rng.random() < 0.7 else _TAIL_LIGHT)
    light += rng.uniform(0, 0.04) + rng.standard_normal((*size.shape, 1), dtype=np.float32) * rng.uniform(0, 0.012)
    # A dashcam's encoder wipes out what little texture the shadows have.
    return compressed(rounded(light * 255), int(rng.integers(35, 90)))


def fog(image: NDArray[np.float32], horizon: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Thickest at the horizon, where the scene is furthest. `image` goes from 0 to 255."""
    size = size_of(image)
    below = (np.arange(size.height, dtype=np.float32) - horizon) / size.height
    nearness = np.maximum(below, -0.3 * below) + 0.08
    haze = np.minimum(1 - np.exp(-rng.uniform(0.03, 0.2) / nearness), 0.88)[:, None, None]
    color = min(230, rng.uniform(1.3, 2.2) * image[::8, ::8].mean()) * rng.uniform(0.97, 1.03, 3)
    return (image + haze * (0.85 + 0.15 * _smooth_noise(size, 4, rng)) * (color - image)).astype(np.float32)


def compressed(image: Pixels, quality: int) -> Pixels:
    _, encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
