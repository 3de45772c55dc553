"""Snow and rain, which the labelled sets hardly show. They change no label."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.sizes import Size
from informer_model.data.staging.canvas import Canvas, Floats, blur, log_uniform, noise, refracted


def add_snow(canvas: Canvas, road: NDArray[np.bool_], rng: np.random.Generator) -> None:
    """Heaped beside the road and thin on it, so that a snow bank is not taken for a lane."""
    grey = canvas.image.mean(2, keepdims=True)
    canvas.image = grey + np.float32(rng.uniform(0.3, 0.8)) * (canvas.image - grey)
    level = np.clip(rng.uniform(1.5, 2.4) * canvas.brightness, 40, 240)
    white = (level * np.array((rng.uniform(0.9, 1), rng.uniform(0.96, 1), 1))).astype(np.float32)

    # Its edge is ragged, but it stays within a few pixels of the kerb.
    beside = blur((canvas.ground & ~road).astype(np.float32), 2) + 0.12 * noise(canvas.size, 8, rng, octaves=2)
    bare = _on_the_ground(canvas, (2, 15), rng) - rng.uniform(0.3, 2.5)
    lumps = noise(canvas.size, log_uniform(10, 50, rng), rng, octaves=4)  # Heaps stand upright.
    relief = rng.uniform(0.03, 0.25) * (np.roll(lumps, 2, axis=0) - lumps) + rng.uniform(0, 0.07) * lumps
    cover = np.clip(6 * (beside - 0.45), 0, 1) * np.clip(-3 * bare, 0, 1)
    canvas.blend(white * np.clip(0.95 + relief, 0.4, 1.05)[..., None], cover)

    tracks = _on_the_ground(canvas, (rng.uniform(0.2, 0.7), 25), rng) + 0.35 * lumps + rng.uniform(-1.8, 1)
    slush = np.broadcast_to(white * np.float32(rng.uniform(0.7, 0.95)), canvas.image.shape)
    depth = np.clip(tracks, 0, 1) * blur(road.astype(np.float32), 1) * np.float32(rng.uniform(0.3, 0.9))
    canvas.blend(slush, depth.astype(np.float32))


def wet_the_ground(canvas: Canvas, rng: np.random.Generator) -> None:
    """Darker, with a smeared mirror image of whatever stands behind it."""
    ground = canvas.ground
    rows = np.arange(canvas.size.height)[:, None]
    feet = np.maximum.accumulate(np.where(ground, 0, rows), axis=0)
    mirrored = np.take_along_axis(canvas.image, np.maximum(2 * feet - rows, 0)[..., None], axis=0)
    smeared = cv2.GaussianBlur(mirrored, (0, 0), rng.uniform(1, 3), sigmaY=log_uniform(2, 9, rng))
    gloss = np.clip(rng.uniform(0.2, 0.55) * (1 + 0.4 * _on_the_ground(canvas, (1, 8), rng)), 0, 0.8)[..., None]
    wet = (1 - gloss) * canvas.image * rng.uniform(0.55, 0.9) + gloss * smeared
    canvas.blend(wet.astype(np.float32), blur(ground.astype(np.float32), 1))


def wet_the_glass(canvas: Canvas, rng: np.random.Generator) -> None:
    """Spray, streaks and small drops. The scene shows through them, so they are no blocked lens."""
    patches = np.clip(rng.uniform(0.3, 1) + 0.5 * noise(canvas.size, canvas.size.width / 2, rng), 0, 1)
    canvas.blend(blur(canvas.image, log_uniform(1, 4.5, rng)), patches)
    canvas.blend(1.15 * blur(canvas.image, canvas.size.width / 10), patches * np.float32(rng.uniform(0, 0.5)))
    stretched = Size(max(2, round(canvas.size.width / log_uniform(1, 4, rng))), canvas.size.height)
    ripples = cv2.resize(noise(stretched, log_uniform(4, 12, rng), rng, octaves=2), canvas.size)
    drops = np.maximum(ripples - rng.uniform(1, 2), 0) * patches
    slope = np.gradient(drops, axis=0)
    bent = refracted(canvas.image, np.zeros_like(slope), rng.uniform(10, 60) * slope)
    canvas.image = (bent * np.clip(1 - rng.uniform(0.3, 1.2) * slope, 0.4, 1.5)[..., None]).astype(np.float32)


def _on_the_ground(canvas: Canvas, metres: tuple[float, float], rng: np.random.Generator) -> Floats:
    """Noise in perspective, whose blotches are so wide and so long."""
    columns, scale = np.arange(canvas.size.width, dtype=np.float32), canvas.row_scales() + 4
    across = (columns - np.float32(rng.uniform(0.3, 0.7) * canvas.size.width)) / scale
    ahead = canvas.size.width / scale
    cell = 12
    pattern = noise(canvas.size, cell, rng)
    places = across * (cell / metres[0]), np.broadcast_to(ahead * (cell / metres[1]), across.shape).copy()
    return np.asarray(cv2.remap(pattern, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.float32)
