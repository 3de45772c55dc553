"""How well confidence is calibrated, and how often something that is not road is confidently labelled as road."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from informer_model.core.calibration import FEATURES, LIMIT, Calibration, Curve
from informer_model.core.classes import GROUP_OF, plain_name
from informer_model.core.pixels import Pixels

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95)
ROAD_USERS = {"people": "person", "riders": "rider", "vehicles": "car"}  # by their groups
_BINS = 16
_REGULARIZATION = 1e-4  # keeps the curve near the identity where there are no pixels to fit


class Bin(NamedTuple):
    """Pixels of about the same confidence."""

    confidence: float
    accuracy: float
    share: float


class ConfidenceCounts:
    """Labelled pixels by their confidence, from 0 to 255."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [plain_name(name) for name in names]
        self._road = self._names.index("road") if "road" in self._names else None
        # [true class, confidence]
        self.pixels, self.right, self.called_road = np.zeros((3, len(names), 256), np.int64)

    def add(self, truth: NDArray[np.uint16], predicted: NDArray[np.uint16], confidence: Pixels) -> None:
        """`truth` and `predicted` are positions in the names, as `Scorer.positions` gives them."""
        cells = truth * 256 + confidence

        def count(chosen: NDArray[np.uint16]) -> NDArray[np.int64]:
            return np.bincount(chosen, minlength=self.pixels.size)[: self.pixels.size].reshape(-1, 256)

        self.pixels += count(cells.ravel())
        self.right += count(cells[truth == predicted])
        if self._road is not None:
            self.called_road += count(cells[predicted == self._road])

    def calibrate(self, calibration: Calibration) -> None:
        """Change the counts to those that the model would have given with this calibration."""
        usual, road = (
            np.eye(256, dtype=np.int64)[item.table()] for item in (calibration, calibration.road or calibration)
        )
        self.pixels = (self.pixels - self.called_road) @ usual + self.called_road @ road
        self.right = (self.right - self._right_road()) @ usual + self._right_road() @ road
        self.called_road = self.called_road @ road

    def _right_road(self) -> NDArray[np.int64]:
        return self.called_road * np.array([[name == "road"] for name in self._names])

    def shares(self) -> NDArray[np.float64]:
        """[road or another label, all or the right ones, confidence]: shares of the labelled pixels."""
        road = np.stack((self.called_road.sum(0), self._right_road().sum(0)))
        return np.stack((road, np.stack((self.pixels.sum(0), self.right.sum(0))) - road)) / self.pixels.sum()

    def bins(self) -> list[Bin]:
        pixels, right = self.pixels.sum(0), self.right.sum(0)
        sums = np.stack((pixels, right, pixels * np.arange(256) / 255)).reshape(3, _BINS, -1).sum(2)
        return [Bin(claimed / size, hits / size, size / pixels.sum()) for size, hits, claimed in sums.T if size]

    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy, from 0 to 1."""
        return float(sum(item.share * abs(item.confidence - item.accuracy) for item in self.bins()))

    def road_calls(self) -> list[dict[str, float | None]]:
        """For each confidence threshold, the percentage of each kind of pixel that is labelled road at or above it."""
        if self._road is None:
            return []
        kinds = {kind: [GROUP_OF.get(name) == group for name in self._names] for kind, group in ROAD_USERS.items()}
        kinds["not_road"] = [name != "road" for name in self._names]
        kinds["road"] = [name == "road" for name in self._names]

        def percentage(rows: list[bool], threshold: float) -> float | None:
            total = self.pixels[rows].sum()
            return float(100 * self.called_road[rows, math.ceil(255 * threshold) :].sum() / total) if total else None

        return [
            {"min_confidence": threshold} | {kind: percentage(rows, threshold) for kind, rows in kinds.items()}
            for threshold in THRESHOLDS
        ]


def fit_calibration(counts: Sequence[ConfidenceCounts], fitted_on: Sequence[str]) -> Calibration:
    """Fit the curves by maximum likelihood to an uncalibrated model's counts. Each set has the same weight."""
    road, others = np.mean([item.shares() for item in counts], 0)
    road_curve = _fit_curve(*road) if road.any() else None
    return Calibration(**_fit_curve(*others).model_dump(), road=road_curve, fitted_on=list(fitted_on))


def _fit_curve(pixels: NDArray[np.float64], right: NDArray[np.float64]) -> Curve:
    from scipy.optimize import minimize

    raw = np.array((1.0, 1.0, 0.0))

    def log_loss(weights: NDArray[np.float64]) -> float:
        log_odds = FEATURES @ weights
        return pixels @ np.logaddexp(0, log_odds) - right @ log_odds + _REGULARIZATION * np.sum((weights - raw) ** 2)

    best = minimize(log_loss, raw, bounds=((0, LIMIT), (0, LIMIT), (-LIMIT, LIMIT)))
    low, high, shift = best.x.round(4).tolist()
    return Curve(low=low, high=high, shift=shift)
