"""How a camera sits on the vehicle: turned, and with the bonnet in view."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from informer_model import Segmentation, Segmenter
from informer_model.core.classes import IGNORE
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels, resize_labels, size_of
from informer_model.media.images import read_rgb
from informer_ros.settings import CameraSettings


class Mounting:
    def __init__(self, name: str, settings: CameraSettings) -> None:
        self._quarter_turns = settings.rotation // 90
        self._mask: Pixels | None = None
        if settings.mask:
            try:
                self._mask = self._fitted = (read_rgb(Path(settings.mask).expanduser()).max(-1) > 127).astype(np.uint8)
            except InformerError as error:
                raise InformerError(
                    f"cameras.{name}.mask: {error} Give an image that is white on the vehicle."
                ) from None
            if self._mask.all() or not self._mask.any():
                raise InformerError(
                    f"cameras.{name}.mask: {settings.mask} must be white on the vehicle and black elsewhere."
                )

    def segment(self, segmenter: Segmenter, image: Pixels) -> Segmentation:
        """The model sees the frame upright. The result lines up with the frame as it came."""
        upright = segmenter(np.rot90(image, -self._quarter_turns))
        labels, confidence = (np.ascontiguousarray(np.rot90(part, self._quarter_turns)) for part in upright)
        if self._mask is not None:
            if self._fitted.shape != labels.shape:
                self._fitted = resize_labels(self._mask, size_of(labels))
            own = self._fitted.view(bool)
            labels[own], confidence[own] = IGNORE, 0
        return Segmentation(labels, confidence)
