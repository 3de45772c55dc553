"""Skies, haze and compression that the training sets lack: theirs are mostly white, clear and clean."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.data.images import Pixels, size_of

# The colour overhead and at the horizon, and the light left on the ground.
_SKIES = (
    ((0.25, 0.45, 0.85), (0.7, 0.85, 1.0), 1.0),  # clear
    ((0.45, 0.6, 0.9), (0.85, 0.9, 1.0), 0.8),  # hazy
    ((0.45, 0.47, 0.52), (0.7, 0.7, 0.72), 0.7),  # overcast
    ((0.25, 0.3, 0.5), (1.0, 0.7, 0.45), 0.45),  # dusk
    ((0.02, 0.02, 0.05), (0.15, 0.12, 0.12), 0.35),  # night
)


def _patches(image: Pixels, cells: tuple[int, int], rng: np.random.Generator) -> NDArray[np.float32]:
    """Smooth noise from 0 to 1, as [height, width, 1]."""
    coarse = rng.random(cells, dtype=np.float32)
    smooth = np.asarray(cv2.resize(coarse, size_of(image), interpolation=cv2.INTER_CUBIC), np.float32)
    return smooth.clip(0, 1)[..., None]


def change_weather(image: Pixels, sky: NDArray[np.bool_], chance: float, rng: np.random.Generator) -> Pixels:
    """Each of the three changes happens with `chance`."""
    light = image.astype(np.float32)
    if rng.random() < chance and sky.any():
        overhead, horizon, ground = _SKIES[rng.integers(len(_SKIES))]
        lowest = max(int(np.flatnonzero(sky.any(1))[-1]), 1)
        down = np.clip(np.arange(len(image)) / lowest, 0, 1)[:, None, None]
        tint = (1 - down) * overhead + down * horizon
        clouds = np.clip(2 * _patches(image, (8, 6), rng) + _patches(image, (30, 20), rng) - rng.uniform(1.2, 3), 0, 1)
        tint = tint + clouds * (min(1.0, 1.2 * max(horizon)) - tint)
        # Sky also shines through the branches and edges that the labels give to something else.
        near = cv2.blur(sky.astype(np.float32), (25, 25)) > 0
        share = np.maximum(cv2.blur(sky.astype(np.float32), (3, 3)), near * np.clip(image.min(-1) / 55 - 3.3, 0, 1))
        light = light * (share[..., None] * tint + (1 - share[..., None]) * ground)
    if rng.random() < chance:  # fog, or glare on a windscreen
        veil = rng.uniform(0.15, 0.6) * _patches(image, (int(rng.integers(2, 6)), int(rng.integers(2, 9))), rng)
        light = light + veil * (rng.uniform(110, 240) * rng.uniform(0.9, 1.05, 3) - light)
    changed = np.clip(light, 0, 255).astype(np.uint8)
    if rng.random() < chance:
        jpeg = cv2.imencode(".jpg", changed, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 60))])[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return changed
