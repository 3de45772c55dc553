"""Training samples from several data sets, coarse labels with fine ones."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import BLOCKED_LENS, IGNORE, OBSTACLE, OWN_VEHICLE, LabelClass, members, plain_name
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels, resize_image, resize_labels
from informer_model.core.sizes import Size
from informer_model.data.audit import AuditedDataset
from informer_model.data.augment import Augmentation, above_a_skyline, distort, random_window, unlit
from informer_model.data.cutouts import Cutouts
from informer_model.data.label_sets import LabelSet
from informer_model.data.staging.stage import HazardPainter, Hazards

log = logging.getLogger(__name__)
_RARE_SHARE = 0.02  # of a set's pixels
_VISIBLE_SHARE = 0.001  # of a frame's pixels
_READ_ATTEMPTS = 20
_DARK = 45  # the mean level of a frame that shows the night already
_OUTLINE = np.ones((7, 7), np.uint8)
_GROUND = {"road", "sidewalk", "terrain"}
_BACKDROP = {"building", "wall", "vegetation", "terrain"}
_DRAWN = ("wall", "fence", OBSTACLE.name, OWN_VEHICLE.name, BLOCKED_LENS.name)


class _Crop(NamedTuple):
    image: Pixels
    targets: Pixels
    focus: int | None  # the rare target that it was aimed at
    horizon: float


def _valid_classes(label_set: LabelSet, classes: Sequence[LabelClass], with_hints: bool) -> list[tuple[int, ...]]:
    """For each of a set's label meanings, list the indices of the classes that count as correct."""
    used = label_set.meanings if with_hints else label_set.scored
    return [members(meaning, classes) for meaning in used] + [()] * (len(label_set.meanings) - len(used))


def _targets_within(
    names: set[str], targets: Sequence[tuple[int, ...]], classes: Sequence[LabelClass]
) -> NDArray[np.bool_]:
    """For each byte, whether it is a target that accepts only classes with these names."""
    within = np.zeros(256, bool)
    within[: len(targets)] = [{plain_name(classes[index].name) for index in target} <= names for target in targets]
    return within


class Mixture:
    """Draws augmented samples from the sets.

    A sample's labels are targets. Each is a row of `membership`, which marks the classes that count as correct.
    """

    def __init__(
        self,
        sets: Sequence[AuditedDataset],
        weights: Sequence[float] | None,
        classes: Sequence[LabelClass],
        size: Size,
        augmentation: Augmentation,
        model_labelled: int = 0,
        hazards: Hazards | None = None,
        cutouts: Sequence[Cutouts] = (),
    ) -> None:
        """The last `model_labelled` of the sets have a teacher's labels."""
        self._labelled = len(sets) - model_labelled
        self.sets, self.size, self.augmentation = sets, size, augmentation
        chances = np.array(weights or [len(item.dataset.pairs) for item in sets], float)
        self.chances = chances / chances.sum()
        hazards = hazards if hazards and hazards.draws_anything() else None
        valid_by_set = [_valid_classes(item.dataset.label_set, classes, with_hints=bool(hazards)) for item in sets]
        # The model may have a class `unlabelled`, which takes every pixel that has no label or no class of its own.
        catch_all = tuple(index for index, item in enumerate(classes) if item.id == IGNORE and item.name not in _DRAWN)
        for item, valid in zip(sets, valid_by_set, strict=True):
            scored = len(item.dataset.label_set.scored)
            valid[:scored] = [indices or catch_all for indices in valid[:scored]]
        drawn = {item.name: (index,) for index, item in enumerate(classes) if hazards and item.name in _DRAWN}
        targets = sorted(
            {indices for valid in valid_by_set for indices in valid if indices} | {*drawn.values(), catch_all} - {()}
        )
        if len(targets) > IGNORE:
            raise InformerError(f"These sets have {len(targets)} kinds of label, and the limit is {IGNORE}.")
        self.membership: NDArray[np.bool_] = np.array(
            [[index in target for index in range(len(classes))] for target in targets]
        )
        self.unlabelled_target = targets.index(catch_all) if catch_all else None
        self._is_sky, self._is_ground, self._is_backdrop = (
            _targets_within(names, targets, classes) for names in ({"sky"}, _GROUND, _BACKDROP)
        )
        alone = {plain_name(classes[target[0]].name): row for row, target in enumerate(targets) if len(target) == 1}
        drawn_targets = {name: alone[name] for name in _GROUND & alone.keys()}
        drawn_targets |= {name: targets.index(indices) for name, indices in drawn.items()}
        self._painter = HazardPainter(hazards, cutouts, drawn_targets) if hazards else None
        self.taught = np.zeros(len(classes), bool)
        self._lookups = []
        for item, valid in zip(sets, valid_by_set, strict=True):
            lookup = np.full(256, IGNORE, np.uint8)
            lookup[: len(valid)] = [targets.index(indices) if indices else IGNORE for indices in valid]
            if not item.shares[:, lookup[: len(valid)] != IGNORE].any():
                raise InformerError(
                    f"{item.dataset.name} labels no pixel with one of the model's classes. Check its masks and classes."
                )
            self._lookups.append(lookup)
            present = np.flatnonzero(item.shares.any(0))
            self.taught[[index for meaning in present for index in valid[meaning]]] = True
            named = item.dataset.label_set.scored
            if unused := [named[meaning][0] for meaning in present if meaning < len(named) and not valid[meaning]]:
                log.warning(
                    "%s: the model has no class for %s, so those pixels are ignored.",
                    item.dataset.name,
                    ", ".join(unused),
                )

    def sample(self, crop: Size, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """An augmented image and its targets. It depends on `rng` alone, which is what lets a run resume."""
        source = int(rng.choice(len(self.sets), p=self.chances))
        image, targets, _, horizon = self._crop(source, crop, rng.random() < self.augmentation.rare, rng)
        if rng.random() < self.augmentation.paste:
            donor = source
            if 0 < self._labelled <= source:  # Paste from a set with true labels, whose outlines are exact.
                chances = self.chances[: self._labelled]
                donor = int(rng.choice(self._labelled, p=chances / chances.sum()))
            donor_image, donor_targets, focus, _ = self._crop(donor, crop, True, rng)
            if focus is not None:
                pasted = donor_targets == focus
                image = np.asarray(cv2.copyTo(donor_image, pasted.view(np.uint8), image.copy()), np.uint8)
                targets = np.where(pasted, donor_targets, targets)
        if rng.random() < self.augmentation.flip:
            image, targets = image[:, ::-1], targets[:, ::-1]
        # An option that is off draws no random number, so that older runs resume on the same samples.
        if self._painter:
            image, targets = self._painter.add_to_scene(image, targets, horizon, self._ground_of(targets), rng)
        if self.augmentation.unlit and rng.random() < self.augmentation.unlit and image.mean() > _DARK:
            if self.augmentation.open_sky and rng.random() < self.augmentation.open_sky and self._is_sky.any():
                opened = above_a_skyline(crop, horizon, rng) & self._is_backdrop[targets]
                targets = np.where(opened, np.uint8(self._is_sky.argmax()), targets)
            image = unlit(image, self._is_sky[targets], rng)
        else:
            image = distort(image, self.augmentation, rng)
        return (
            self._painter.add_camera_effects(image, targets, rng)
            if self._painter
            else (image, np.ascontiguousarray(targets))
        )

    def _ground_of(self, targets: Pixels) -> NDArray[np.bool_]:
        """For each target, whether it is ground.

        If no class is named like ground, take the commonest target right ahead.
        """
        if self._is_ground.any():
            return self._is_ground
        height, width = targets.shape
        ahead = np.bincount(targets[-height // 4 :, width // 4 : -width // 4].ravel(), minlength=256)[:IGNORE]
        return (np.arange(256) == ahead.argmax()) & ahead.any()

    def _crop(self, source: int, crop: Size, rare: bool, rng: np.random.Generator) -> _Crop:
        dataset, lookup = self.sets[source].dataset, self._lookups[source]
        for _ in range(_READ_ATTEMPTS):
            index, focus = self._choose_frame(source, rare, rng)
            try:
                frame = dataset.read(dataset.pairs[index])
            except InformerError as error:
                log.warning("%s It was sound at the start; taking another frame.", error)
                continue
            scales = self.augmentation.scale
            pixels = self.size[0] * self.size[1] * rng.uniform(min(scales), max(scales)) ** 2
            targets = np.asarray(cv2.LUT(frame.labels, lookup), np.uint8)
            rows, columns = random_window(targets, crop, pixels, focus, rng)
            horizon = (self._horizon(targets) - rows.start) * crop[1] / (rows.stop - rows.start)
            image = resize_image(frame.image[rows, columns], crop)
            targets = resize_labels(targets[rows, columns], crop)
            if self.unlabelled_target is not None and dataset.kind == "folder":
                # Labelling tools leave a thin unlabelled band around every shape, which must not be taught as a class.
                wide = cv2.morphologyEx((targets == IGNORE).astype(np.uint8), cv2.MORPH_OPEN, _OUTLINE)
                # Outlines are inexact, and an object's edge is safer as unknown than as road.
                wide = cv2.dilate(wide, np.ones((3, 3), np.uint8))
                targets = np.where(wide, np.uint8(self.unlabelled_target), targets)
            return _Crop(image, targets, focus, horizon)
        raise InformerError(f"{dataset.name} can no longer be read. Restore it and run the same command to resume.")

    def _horizon(self, targets: Pixels) -> float:
        """A row a little above the furthest ground."""
        rows = np.flatnonzero(self._ground_of(targets)[targets[:, ::8]].mean(1) > 0.03)
        height = len(targets)
        return float(np.clip(rows[0] - 0.02 * height, 0.2 * height, 0.6 * height)) if len(rows) else height / 2

    def _choose_frame(self, source: int, rare: bool, rng: np.random.Generator) -> tuple[int, int | None]:
        shares, lookup = self.sets[source].shares, self._lookups[source]
        if rare:
            visible = shares > _VISIBLE_SHARE
            # A class that few frames show is picked less often, or the model would overfit those frames.
            wanted = (shares.mean(0) < _RARE_SHARE) & (lookup[: shares.shape[1]] != IGNORE)
            label_set = self.sets[source].dataset.label_set
            # Of the hint classes, only obstacles and guard rails are aimed at and pasted.
            hints = label_set.meanings[len(label_set.scored) :]
            wanted[len(label_set.scored) :] &= np.array(
                [hint in ((OBSTACLE.name,), ("fence",)) for hint in hints], bool
            )
            frequencies = np.where(wanted, np.sqrt(visible.sum(0)), 0)
            if frequencies.any():
                meaning = rng.choice(len(frequencies), p=frequencies / frequencies.sum())
                return int(rng.choice(np.flatnonzero(visible[:, meaning]))), int(lookup[meaning])
        return int(rng.integers(len(shares))), None
