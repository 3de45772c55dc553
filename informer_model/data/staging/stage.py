"""Which hazards a run teaches, and the order in which they are drawn."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import BLOCKED_LENS, OBSTACLE, OWN_VEHICLE, LabelClass
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels
from informer_model.core.settings import Settings
from informer_model.data.augment import Chance, compressed, fog
from informer_model.data.cutouts import Cutouts
from informer_model.data.staging.barriers import add_barrier
from informer_model.data.staging.bonnets import add_bonnet
from informer_model.data.staging.canvas import Canvas
from informer_model.data.staging.obstacles import add_flat_patch, paste_thing, pick_thing
from informer_model.data.staging.pavements import asphalt_the_sidewalk
from informer_model.data.staging.reflections import add_reflections
from informer_model.data.staging.soiling import soil_lens
from informer_model.data.staging.weather import add_snow, wet_the_glass, wet_the_ground

log = logging.getLogger(__name__)
_MAX_THINGS, _MAX_PATCHES = 3, 4


class Hazards(Settings):
    """The chance that a crop gets each. With one of the first three at 0, the model has no such class."""

    obstacle: Chance = 0.0
    blocked_lens: Chance = 0.0
    own_vehicle: Chance = 0.0
    barrier: Chance = 0.0  # a median, a guard rail or a bare wall; it needs the classes wall and fence
    fog: Chance = 0.0  # so that haze is not taken for a blocked lens
    snow: Chance = 0.0  # it needs the class road
    wet: Chance = 0.0  # ground, and as often a windscreen that can still be seen through
    reflection: Chance = 0.0  # of the cabin in the windscreen
    asphalt_sidewalk: Chance = 0.0  # it needs the classes road and sidewalk
    cutouts: list[str] = []  # without any, obstacles are made-up shapes

    def draws_anything(self) -> bool:
        return any(self.model_dump(exclude={"cutouts"}).values())

    def classes(self) -> list[LabelClass]:
        chances = ((OBSTACLE, self.obstacle), (OWN_VEHICLE, self.own_vehicle), (BLOCKED_LENS, self.blocked_lens))
        return [item for item, chance in chances if chance]


class HazardPainter:
    def __init__(self, hazards: Hazards, cutouts: Sequence[Cutouts], targets: Mapping[str, int]) -> None:
        """`targets` has the target of each class that can be drawn, or drawn on, by its name."""
        self._hazards, self._cutouts, self._targets = hazards, cutouts, targets

    def add_to_scene(
        self, image: Pixels, targets: Pixels, horizon: float, is_ground: NDArray[np.bool_], rng: np.random.Generator
    ) -> tuple[Pixels, Pixels]:
        """Draw barriers, obstacles, weather and the bonnet.

        This comes before the colour augmentation, so they share the scene's light.
        """
        canvas, hazards = Canvas(image.astype(np.float32), targets.copy(), horizon, is_ground), self._hazards
        if hazards.asphalt_sidewalk and rng.random() < hazards.asphalt_sidewalk:
            asphalt_the_sidewalk(canvas, self._where("road", canvas), self._where("sidewalk", canvas), rng)
        if rng.random() < hazards.barrier and {"wall", "fence"} <= self._targets.keys():
            add_barrier(canvas, self._targets["wall"], self._targets["fence"], rng)
        if hazards.snow and rng.random() < hazards.snow and (road := self._where("road", canvas)).any():
            add_snow(canvas, road, rng)
        if hazards.wet and rng.random() < hazards.wet:
            wet_the_ground(canvas, rng)
        if rng.random() < hazards.obstacle:
            for _ in range(rng.integers(_MAX_PATCHES) + 1):
                add_flat_patch(canvas, rng)
        if rng.random() < hazards.obstacle:
            for _ in range(rng.integers(_MAX_THINGS) + 1):
                try:
                    paste_thing(canvas, pick_thing(self._cutouts, rng), self._targets[OBSTACLE.name], rng)
                except InformerError as error:
                    log.warning("A cut-out is left out: %s", error)
        if rng.random() < hazards.fog:
            canvas.image = fog(canvas.image, horizon, rng)
        has_bonnet = (targets == self._targets.get(OWN_VEHICLE.name)).any()
        if rng.random() < hazards.own_vehicle and not has_bonnet:
            add_bonnet(canvas, self._targets[OWN_VEHICLE.name], rng)
        return canvas.pixels(), canvas.targets

    def _where(self, name: str, canvas: Canvas) -> NDArray[np.bool_]:
        return np.asarray(canvas.targets == self._targets.get(name))

    def add_camera_effects(self, image: Pixels, targets: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """Add exposure, soiling, noise and compression, which affect drawn and real pixels alike."""
        canvas = Canvas(image.astype(np.float32), targets.copy(), 0, np.zeros(256, bool))
        if rng.random() < 0.5:  # Cameras expose more brightly than that of Cityscapes does.
            gain = np.clip(rng.uniform(80, 140) / (image[::8, ::8].mean() + 1), 0.8, 1.8)
            canvas.image = np.minimum(canvas.image * np.float32(gain), 255)
        if self._hazards.reflection and rng.random() < self._hazards.reflection:
            add_reflections(canvas, rng)
        if self._hazards.wet and rng.random() < self._hazards.wet:
            wet_the_glass(canvas, rng)
        if rng.random() < self._hazards.blocked_lens:
            soil_lens(canvas, self._targets[BLOCKED_LENS.name], rng)
        if rng.random() < 0.5:
            return canvas.pixels(), canvas.targets
        canvas.image += cv2.merge([rng.uniform(0, 3) * rng.standard_normal(targets.shape, dtype=np.float32)] * 3)
        return compressed(canvas.pixels(), int(rng.integers(50, 96))), canvas.targets
