"""Pictures of labels."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from informer_model.core.classes import LabelClass
from informer_model.core.pixels import Pixels


class Painter:
    """Ids without a class, 255 among them, are black in `color` and left untinted in `overlay`."""

    def __init__(self, classes: Sequence[LabelClass], opacity: float = 0.5) -> None:
        self.opacity = opacity
        self._palette = np.zeros((256, 1, 3), np.uint8)
        self._unknown = np.ones(256, np.uint8)
        for item in classes:
            self._palette[item.id], self._unknown[item.id] = item.color, 0

    def color(self, labels: Pixels) -> Pixels:
        return np.asarray(cv2.applyColorMap(labels, self._palette))

    def overlay(self, image: Pixels, labels: Pixels) -> Pixels:
        blend = cv2.addWeighted(image, 1 - self.opacity, self.color(labels), self.opacity, 0)
        return np.asarray(cv2.copyTo(image, cv2.LUT(labels, self._unknown), blend))

    def render(self, output: str, image: Pixels, labels: Pixels, confidence: Pixels) -> Pixels:
        """One of `labels`, `confidence`, `color` and `overlay`."""
        if output == "overlay":
            return self.overlay(image, labels)
        return self.color(labels) if output == "color" else {"labels": labels, "confidence": confidence}[output]
