"""Things on the ground at true scale, and flat patches beside them that are no obstacle."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from informer_model.core.pixels import resize_image, size_of
from informer_model.core.sizes import Size
from informer_model.data.cutouts import Cutout, Cutouts
from informer_model.data.staging.canvas import Canvas, Floats, any_color, blob_corners, blur, filled, log_uniform, noise
from informer_model.data.staging.shapes import random_shape

_METRES = (0.3, 2.0)  # a thing's longer side
_MIN_PIXELS = 9
_MAX_ENLARGEMENT = 1.8  # Beyond it, blur would give the thing away.
_SHAPE_SHARE = 0.4
_SHADOW_TINT = (1, 0.97, 0.88)  # The sky's blue still reaches a shadow.


def pick_thing(sets: Sequence[Cutouts], rng: np.random.Generator) -> Cutout:
    if not sets:
        return random_shape(rng)
    # A small set of many kinds, as COCO is, teaches more than thousands of pets.
    weights = np.array([min(len(item.readers), 1000) for item in sets]) ** -0.5
    readers = sets[rng.choice(len(sets), p=weights / weights.sum())].readers
    thing = readers[rng.integers(len(readers))]()
    if rng.random() < _SHAPE_SHARE:
        return random_shape(rng, thing.image if rng.random() < 0.4 else None)
    return thing


def paste_thing(canvas: Canvas, thing: Cutout, target: int, rng: np.random.Generator) -> None:
    if not (spot := canvas.ground_spot(rng)):
        return
    column, foot = spot
    longer = max(log_uniform(*_METRES, rng) * canvas.pixels_per_metre(foot), _MIN_PIXELS)
    scale = min(longer / max(thing.mask.shape), _MAX_ENLARGEMENT)
    size = Size(*(max(3, round(side * scale * rng.uniform(0.85, 1.15))) for side in size_of(thing.mask)))
    scene = canvas.image[::8, ::8].reshape(-1, 3).mean(0)
    shadow_reach = 1.5 * size.width
    box = canvas.around(
        column - shadow_reach, foot - max(size.height, size.width / 4), column + shadow_reach, foot + size.width / 4
    )
    canvas, foot, column = canvas.part(box), foot - box[0].start, column - box[1].start
    mirror = rng.choice((-1, 1))
    placing = np.array([[mirror, 0, column - mirror * (size.width // 2)], [0, 1, foot + 1 - size.height]], np.float32)
    layer = cv2.warpAffine(resize_image(thing.image, size), placing, canvas.size, borderMode=cv2.BORDER_REPLICATE)
    outline = cv2.warpAffine(resize_image(thing.mask * np.uint8(255), size), placing, canvas.size)
    alpha = np.divide(outline, 255, dtype=np.float32)
    body = alpha > 0.5
    if not body.any():
        return

    if rng.random() < 0.7:
        reach = (size.width * rng.uniform(0.4, 0.8), max(1.5, size.width * rng.uniform(0.04, 0.14)))
        shadow = filled(canvas.size, blob_corners(rng) * reach + (column + rng.uniform(-0.3, 0.3) * size.width, foot))
        _darken(canvas, blur(shadow, rng.uniform(0.5, 2.5)), rng.uniform(0.3, 0.7))
    canvas.blend(_in_this_light(layer.astype(np.float32), body, scene, rng), blur(alpha, rng.uniform(0.2, 1)))
    canvas.targets[body] = target


def _in_this_light(layer: Floats, body: np.ndarray, scene: Floats, rng: np.random.Generator) -> Floats:
    """Shift a cut-out part of the way towards the sharpness of a frame, and the mean colour `scene`."""
    gain = np.clip((scene + 5) / (layer[body].mean(0) + 5), 0.1, 1.5) ** rng.uniform(0.2, 0.9)
    grey = layer.mean(2, keepdims=True)
    return blur((grey + rng.uniform(0.5, 1.1) * (layer - grey)) * gain, rng.uniform(0.2, 0.9))


def _darken(canvas: Canvas, cover: Floats, strength: float) -> None:
    shade = cover * canvas.ground * np.float32(strength)
    canvas.image *= cv2.merge([1 - shade * share for share in _SHADOW_TINT])


def add_flat_patch(canvas: Canvas, rng: np.random.Generator) -> None:
    """A shadow, paint, a drain, a puddle or a repair. Its labels stay, so a seam alone is no sign of an obstacle."""
    if not (spot := canvas.ground_spot(rng)):
        return
    kind = rng.choice(("shadow", "shadow", "paint", "drain", "puddle", "repair"))
    radius = log_uniform(*{"shadow": (0.4, 4), "drain": (0.25, 0.45)}.get(kind, (0.3, 1.6)), rng)
    radius *= canvas.pixels_per_metre(spot[1])
    # Ground is seen at a slant, the flatter the further it is.
    slant = np.clip((spot[1] - canvas.horizon) / (1.6 * canvas.size.width), 0.06, 0.5) * rng.uniform(0.8, 2)
    alpha = filled(canvas.size, _flat_outline(kind, rng) * (radius, radius * slant) + spot)
    if kind == "shadow":
        if rng.random() < 0.5:  # of a tree
            alpha *= noise(canvas.size, max(radius / 5, 3), rng) > -0.3
        _darken(canvas, blur(alpha, rng.uniform(0.4, 2.5)), rng.uniform(0.3, 0.8))
        return
    grain = noise(canvas.size, rng.uniform(2, 8), rng, octaves=2)
    if kind == "paint":
        color = ((235, 235, 230), (235, 235, 230), (230, 190, 60), any_color(rng))[rng.integers(4)]
        light = min(1.0, float(canvas.brightness) / 90)
        layer = np.broadcast_to(np.array(color, np.float32) * light, canvas.image.shape)
        alpha *= np.clip(rng.uniform(0.5, 1) + 0.2 * grain, 0, 1)
    elif kind == "drain":
        bars = np.sin(np.arange(canvas.size.width, dtype=np.float32) * 12 / radius) * rng.uniform(0, 0.3)
        layer = canvas.image * (rng.uniform(0.35, 1.1) * (1 + bars + 0.12 * grain))[..., None]
    elif kind == "puddle":
        mirrored = np.clip(2 * canvas.horizon - np.arange(canvas.size.height), 0, canvas.size.height - 1).astype(int)
        layer = blur(canvas.image[mirrored], 1.5) * rng.uniform(0.4, 0.9)
        alpha *= rng.uniform(0.4, 0.9)
    else:
        layer = canvas.image * (rng.uniform(0.5, 1.4) * (1 + 0.05 * grain))[..., None]
    canvas.blend(layer, blur(alpha, rng.uniform(0.2, 1)) * canvas.ground)


def _flat_outline(kind: str, rng: np.random.Generator) -> np.ndarray:
    if kind == "drain" and rng.random() < 0.6:
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        return np.stack((np.cos(angles), np.sin(angles)), 1)
    if kind == "drain" or (kind in ("paint", "repair") and rng.random() < 0.6):
        width, lean = (1 if kind == "drain" else rng.uniform(0.15, 1)), rng.uniform(-0.5, 0.5)
        return np.array([(lean - width, -1), (lean + width, -1), (width - lean, 1), (-width - lean, 1)])
    return blob_corners(rng)
