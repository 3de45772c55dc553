"""What blocks a lens: mud, slush, drops, ice and tape. All of it is far too near to be in focus."""

from __future__ import annotations

import numpy as np

from informer_model.core.classes import IGNORE
from informer_model.data.staging.canvas import (
    Canvas,
    Floats,
    any_color,
    blob_corners,
    blur,
    filled,
    log_uniform,
    noise,
    refracted,
)

# Between these opacities the scene is dimly seen, and neither answer is taught.
_CLEAR, _BLOCKED = 0.3, 0.6


def soil_lens(canvas: Canvas, target: int, rng: np.random.Generator) -> None:
    draw = (_mud, _mud, _specks, _slush, _slush, _drops, _drops, _smear, _ice, _tape)[rng.integers(10)]
    layer, opacity = draw(canvas, rng)
    canvas.blend(layer.astype(np.float32), opacity)
    canvas.targets[opacity > _CLEAR] = IGNORE
    canvas.targets[opacity > _BLOCKED] = target


def _patches(canvas: Canvas, rng: np.random.Generator) -> Floats:
    """Return an opacity that covers anything from a splash to the whole lens, often more on one side."""
    width, height = canvas.size
    field = noise(canvas.size, width * log_uniform(0.1, 0.8, rng), rng, octaves=int(rng.integers(2, 6)))
    slope = rng.normal(0, 1.2, 2)
    field += slope[0] * np.linspace(-1, 1, width) + slope[1] * np.linspace(-1, 1, height)[:, None]
    share = 1.0 if rng.random() < 0.08 else log_uniform(0.06, 0.85, rng)
    cover = (field >= np.quantile(field[::4, ::4], 1 - share) - (share == 1)).astype(np.float32)
    return np.clip(blur(cover, log_uniform(1, 14, rng)) * rng.uniform(0.9, 1.3), 0, 1)


def _light(canvas: Canvas) -> Floats:
    """What comes through a layer that scatters everything."""
    return blur(canvas.image, canvas.size.width / 8)


def _mottled(canvas: Canvas, strength: float, rng: np.random.Generator) -> Floats:
    return 1 + strength * noise(canvas.size, log_uniform(8, 90, rng), rng, int(rng.integers(2, 5)))[..., None]


def _mud(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    brown = np.array((1, rng.uniform(0.7, 0.98), rng.uniform(0.4, 0.9))) * log_uniform(12, 160, rng)
    brown *= min(1.0, float(canvas.brightness) / 70)
    layer = brown * _mottled(canvas, rng.uniform(0.03, 0.25), rng) + rng.uniform(0, 0.2) * _light(canvas)
    return layer, _patches(canvas, rng)


def _specks(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Spray from the wheels ahead. Over the road, a speck looks like a stain on it."""
    layer, patches = _mud(canvas, rng)
    cell = canvas.size.width * log_uniform(0.03, 0.1, rng)
    cover = noise(canvas.size, cell, rng, octaves=2) + rng.uniform(0, 0.6) * patches > rng.uniform(1.2, 2)
    return layer, np.clip(blur(cover.astype(np.float32), cell * rng.uniform(0.05, 0.15)) * rng.uniform(1, 1.5), 0, 1)


def _slush(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw grey slush, which over the road looks like more road."""
    grey = rng.uniform(0.6, 2.2) * canvas.brightness * rng.uniform(0.95, 1.05, 3)
    layer = np.minimum(grey, 240) + rng.uniform(0.1, 0.6) * (_light(canvas) - np.minimum(grey, 240))
    return layer * _mottled(canvas, rng.uniform(0.02, 0.14), rng), _patches(canvas, rng)


def _smear(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A film of water or grease."""
    layer = blur(canvas.image, canvas.size.width * rng.uniform(0.025, 0.08)) * rng.uniform(0.85, 1.2)
    return layer * _mottled(canvas, 0.03, rng), _patches(canvas, rng)


def _ice(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    shift = [rng.uniform(4, 20) * noise(canvas.size, rng.uniform(4, 20), rng) for _ in range(2)]
    layer = refracted(blur(canvas.image, rng.uniform(6, 20)), *shift)
    frost = min(235, 2 * canvas.brightness) * np.array((0.93, 0.98, 1.04))
    veins = np.exp(-3 * np.abs(noise(canvas.size, rng.uniform(8, 40), rng)))[..., None]
    return layer + (rng.uniform(0.1, 0.6) + 0.25 * veins) * (frost - layer), _patches(canvas, rng)


def _drops(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw drops, each a small lens that shows the scene upside down."""
    rows, columns = np.indices(canvas.size.shape, np.float32)
    cover, right, down = np.zeros((3, *canvas.size.shape), np.float32)
    usual = canvas.size.width * log_uniform(0.03, 0.16, rng)
    for _ in range(rng.integers(1, 3 + int(0.6 * canvas.size.width / usual))):
        centre, radius = rng.uniform(0, canvas.size), usual * rng.uniform(0.5, 1.4)
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        outline = np.stack((np.cos(angles), rng.uniform(0.9, 1.4) * np.sin(angles)), 1)
        inside = filled(canvas.size, outline * radius + centre) > 0.5
        power = rng.uniform(1.5, 5)
        cover[inside] = 1
        right[inside], down[inside] = power * (centre[0] - columns[inside]), power * (centre[1] - rows[inside])
    opacity = blur(cover, usual * rng.uniform(0.03, 0.2))
    layer = blur(refracted(canvas.image, right, down), usual * rng.uniform(0.08, 0.35)) * rng.uniform(0.95, 1.2)
    return layer * (1 - rng.uniform(0, 1.2) * opacity * (1 - opacity))[..., None], opacity


def _tape(canvas: Canvas, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw a strip of tape, or a blob such as a leaf, a sticker or a finger."""
    width = canvas.size.width
    if rng.random() < 0.6:
        length, half = rng.uniform(0.3, 2), rng.uniform(0.06, 0.4)
        outline = np.array([(-length, -half), (length, -half), (length, half), (-length, half)])
    else:
        outline = blob_corners(rng) * rng.uniform(0.12, 0.6, 2)
    angle = rng.choice((0, np.pi / 2, rng.uniform(0, np.pi))) + rng.normal(0, 0.05)
    turned = outline @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    opacity = blur(filled(canvas.size, turned * width + rng.uniform(0, canvas.size)), log_uniform(0.8, 12, rng))
    color = any_color(rng) * min(1.0, float(canvas.brightness) / 90) * rng.uniform(0.2, 1)
    return color * _mottled(canvas, rng.uniform(0, 0.05), rng) + rng.uniform(0, 0.15) * _light(canvas), opacity
