"""The curves that turn a network's raw confidence into the chance that its label is right."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from informer_model.core.settings import Settings

_RAW = (np.arange(256) + 0.5) / 256
# [raw confidence, 3]: what `low`, `high` and `shift` each add to the log-odds.
FEATURES = np.stack((np.log(_RAW), -np.log1p(-_RAW), np.ones(256)), 1)
LIMIT = 20


class Curve(Settings):
    """Beta calibration (Kull, Silva Filho and Flach). The curve is monotonic, and the defaults are the identity."""

    low: float = Field(default=1, ge=0, le=LIMIT)  # steepness near a raw confidence of 0
    high: float = Field(default=1, ge=0, le=LIMIT)  # and near 1
    shift: float = Field(default=0, ge=-LIMIT, le=LIMIT)

    def table(self) -> NDArray[np.uint8]:
        """The calibrated confidence for each raw one, both from 0 to 255."""
        log_odds = FEATURES @ (self.low, self.high, self.shift)
        return np.round(255 / (1 + np.exp(-log_odds))).astype(np.uint8)


class Calibration(Curve):
    """Road may have its own curve: its confidence decides what is free, and training on rare classes lowers it."""

    road: Curve | None = None
    fitted_on: list[str] = []
