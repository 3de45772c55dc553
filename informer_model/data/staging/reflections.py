"""What a windscreen mirrors of the cabin. It adds light and hides nothing, so it changes no label."""

from __future__ import annotations

import cv2
import numpy as np

from informer_model.data.staging.canvas import Canvas, Floats, any_color, blob_corners, blur, filled, log_uniform, noise

_MAX_REFLECTIONS = 3


def add_reflections(canvas: Canvas, rng: np.random.Generator) -> None:
    width, height = canvas.size
    for _ in range(rng.integers(_MAX_REFLECTIONS) + 1):
        reach = width * np.array((log_uniform(0.06, 0.9, rng), log_uniform(0.04, 0.25, rng)))
        centre = (rng.uniform(0, width), height * rng.uniform(0.35, 1))
        cover = filled(canvas.size, blob_corners(rng) * reach + centre)
        pattern = (_vent, _clutter)[rng.integers(2)](canvas, rng)
        tint = any_color(rng)
        color = tint / tint.max() * canvas.brightness * rng.uniform(0.15, 0.8)
        light = blur(cover * pattern, log_uniform(0.8, 5, rng))
        canvas.image = canvas.image + cv2.merge([light * level for level in color])


def _vent(canvas: Canvas, rng: np.random.Generator) -> Floats:
    rows, columns = np.indices(canvas.size.shape, np.float32)
    angle = rng.uniform(0, np.pi)
    along = rows * np.cos(angle) + columns * np.sin(angle) + rng.uniform(0, 12) * noise(canvas.size, 200, rng, 1)
    slots = np.sin(along * 2 * np.pi / log_uniform(8, 70, rng)) > rng.uniform(-0.2, 0.9)
    return (1 - rng.uniform(0, 0.9) * slots).astype(np.float32)


def _clutter(canvas: Canvas, rng: np.random.Generator) -> Floats:
    """Paper or cloth on the dashboard."""
    folds = noise(canvas.size, log_uniform(15, 120, rng), rng)
    return np.clip(0.7 + rng.uniform(0.1, 0.5) * np.tanh(3 * folds), 0, 1).astype(np.float32)
