"""Intersection over union, from one confusion matrix over a whole set, as cityscapesScripts computes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import GROUP_OF, GROUPS, IGNORE, LabelClass, Meaning
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels

_BOOTSTRAP_DRAWS = 2000


def _iou(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """[..., 2, classes] of intersections and unions, to percent. A class in neither truth nor prediction is NaN."""
    with np.errstate(invalid="ignore"):
        return 100 * counts[..., 0, :] / counts[..., 1, :]


def _mean(iou: NDArray[np.float64]) -> Any:
    return np.nansum(iou, -1) / np.maximum(np.isfinite(iou).sum(-1), 1)


class Scorer:
    """Scores what a data set can tell apart. A prediction that is none of those classes is a miss."""

    def __init__(self, meanings: Sequence[Meaning], classes: Sequence[LabelClass], groups: bool) -> None:
        if groups and (foreign := [meaning[0] for meaning in meanings if meaning[0] not in GROUP_OF]):
            raise InformerError(f"--groups needs Cityscapes class names, and {foreign[0]!r} is none. Drop --groups.")
        scored = list(GROUPS.values()) if groups else list(meanings)
        self.names = [meaning[0] for meaning in scored]
        position = {name: index for index, meaning in enumerate(scored) for name in meaning}
        if not any(item.name in position for item in classes):
            raise InformerError(f"The model has none of the classes {', '.join(self.names)}. Use the data it is for.")
        self._truth = np.full(256, len(scored), np.uint16)
        self._truth[: len(meanings)] = [position[meaning[0]] for meaning in meanings]
        self._predicted = np.full(256, len(scored), np.uint16)
        for item in classes:
            self._predicted[item.id] = position.get(item.name, len(scored))
        self._frames: list[NDArray[np.int64]] = []

    def add(self, truth: Pixels, predicted: Pixels) -> float:
        """Count one frame, and return its own mIoU."""
        count = len(self.names)
        pairs = self._truth[truth] * (count + 1) + self._predicted[predicted]
        confusion = np.bincount(pairs.ravel(), minlength=(count + 1) ** 2).reshape(count + 1, -1)[:count]
        hits = confusion.diagonal()
        self._frames.append(np.stack((hits, confusion.sum(1) + confusion.sum(0)[:count] - hits)))
        return float(_mean(_iou(self._frames[-1]))) if confusion.any() else 100.0

    def errors(self, truth: Pixels, predicted: Pixels) -> NDArray[np.bool_]:
        return (self._truth[truth] != self._predicted[predicted]) & (truth != IGNORE)

    @property
    def frames(self) -> int:
        return len(self._frames)

    def iou(self) -> dict[str, float | None]:
        values = _iou(np.sum(self._frames, 0))
        return {name: None if np.isnan(value) else float(value) for name, value in zip(self.names, values, strict=True)}

    def miou(self, without: Sequence[str] = ()) -> float:
        return float(_mean(_iou(np.sum(self._frames, 0))[[name not in without for name in self.names]]))

    def interval(self) -> list[float]:
        """The 95% bootstrap interval of the mIoU, over frames."""
        rng, counts = np.random.default_rng(0), np.array(self._frames)
        draws = [counts[rng.integers(self.frames, size=self.frames)].sum(0) for _ in range(_BOOTSTRAP_DRAWS)]
        return np.percentile(_mean(_iou(np.array(draws))), (2.5, 97.5)).tolist()
