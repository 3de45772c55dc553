"""Whether a camera can see. The limits are far from real frames, because a false alarm costs most."""

from __future__ import annotations

import zlib

import cv2
import numpy as np

from informer_model.core.pixels import Pixels

_THUMBNAIL = (96, 54)
_MIN_EDGE = 6  # grey levels; a cover in front of the lens is out of focus and leaves no edges
_WHITE, _MAX_WHITE_SHARE = 245, 0.75
_BRIGHT = 200
_BLIND_SECONDS, _FROZEN_SECONDS = 0.5, 2.0


def blindness(image: Pixels) -> str | None:
    """`covered`, `blinded` or None, from one frame."""
    stride = max(1, min(image.shape[:2]) // (4 * _THUMBNAIL[1]))
    # Averaging removes the noise of a dark frame at high gain, which would pass for edges.
    small = cv2.resize(image[::stride, ::stride], _THUMBNAIL, interpolation=cv2.INTER_AREA)
    if (small.min(-1) >= _WHITE).mean() > _MAX_WHITE_SHARE:
        return "blinded"
    if np.percentile(np.abs(cv2.Laplacian(small, cv2.CV_32F)).max(-1) / 4, 99) < _MIN_EDGE:
        return "blinded" if small.mean() > _BRIGHT else "covered"
    return None


class Sight:
    """A fault must last before it counts: the exit of a tunnel blinds any camera for a moment."""

    def __init__(self) -> None:
        self.fault: str | None = None
        self._checksum: int | None = None
        self._blind_since: float | None = None
        self._same_since = 0.0

    def look(self, image: Pixels, now: float) -> None:
        # A sensor's noise changes some pixel even when the vehicle stands still. A stuck driver's buffer does not.
        checksum = zlib.crc32(image.data)
        if checksum != self._checksum:
            self._checksum, self._same_since = checksum, now
        if blind := blindness(image):
            self._blind_since = now if self._blind_since is None else self._blind_since
            self.fault = blind if now - self._blind_since >= _BLIND_SECONDS else None
        else:
            self._blind_since = None
            self.fault = "frozen" if now - self._same_since >= _FROZEN_SECONDS else None
