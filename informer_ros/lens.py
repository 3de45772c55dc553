"""From points in a camera's optical frame to pixels, by its CameraInfo. Needs no ROS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from informer_model.core.errors import InformerError
from informer_model.core.sizes import Size

Floats = NDArray[np.float64]
_COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
_WIDEST_PINHOLE, _WIDEST_FISHEYE = np.radians(85), np.radians(120)


@dataclass(frozen=True)
class Lens:
    model: str
    matrix: tuple[float, ...]  # 3x3, by rows
    distortion: tuple[float, ...]
    window: tuple[int, int, int, int]  # the part of the calibrated image that frames show: x, y, width, height

    @classmethod
    def of(cls, info: Any, rectified: bool) -> Lens:
        matrix, model, distortion = np.reshape(info.k, (3, 3)), info.distortion_model, list(info.d)
        if rectified:
            turn = np.reshape(info.r, (3, 3))
            matrix = np.reshape(info.p, (3, 4))[:, :3] @ (turn if turn.any() else np.eye(3))
            model, distortion = "plumb_bob", []
        if not (
            matrix[0, 0] > 0
            and matrix[1, 1] > 0
            and info.width
            and info.height
            and np.isfinite([*matrix.flat, *distortion]).all()
        ):
            raise InformerError("the camera is uncalibrated: its camera_info has no focal length or size. Calibrate it")
        if model not in _COEFFICIENTS:
            raise InformerError(f"the lens model {model[:40]!r} is not one of {', '.join(_COEFFICIENTS)}")
        count = _COEFFICIENTS[model]
        if any(distortion[count:]):
            raise InformerError(
                f"the lens model {model} has {count} coefficients, and camera_info gives {len(distortion)}"
            )
        roi = info.roi
        window = (
            (roi.x_offset, roi.y_offset, roi.width, roi.height)
            if roi.width and roi.height
            else (0, 0, info.width, info.height)
        )
        return cls(model, tuple(matrix.flat), (*distortion, *[0.0] * 8)[:8], window)

    def project(self, points: Floats, frame: Size) -> Floats:
        """[n, 3] to [n, 2] pixel positions, with NaN for what the lens cannot see."""
        left, top, width, height = self.window
        if abs(frame[0] / frame[1] * height / width - 1) > 0.02:
            raise InformerError(f"the calibration is for {width}x{height}, and frames are {frame[0]}x{frame[1]}")
        off_axis = np.hypot(points[:, 0], points[:, 1])
        angle = np.arctan2(off_axis, points[:, 2])
        angle[angle > self._widest_angle()] = np.nan
        direction = points[:, :2] / np.maximum(off_axis, 1e-12)[:, None]
        bent = direction * self._radius(angle)[:, None]
        if self.model != "equidistant":
            (x, y), (p1, p2) = direction.T * np.tan(angle), self.distortion[2:4]
            bent += np.stack((2 * p1 * x * y + p2 * (3 * x * x + y * y), p1 * (x * x + 3 * y * y) + 2 * p2 * x * y), -1)
        scaled = np.column_stack((bent, np.ones(len(bent)))) @ np.reshape(self.matrix, (3, 3)).T
        pixels = scaled[:, :2] / np.where(scaled[:, 2:] > 0, scaled[:, 2:], np.nan)
        return (pixels + 0.5 - (left, top)) * frame / (width, height) - 0.5  # Binned frames are smaller.

    def _radius(self, angle: Floats) -> Floats:
        if self.model == "equidistant":
            return angle * polyval(angle**2, (1, *self.distortion[:4]))
        k1, k2, _, _, k3, k4, k5, k6 = self.distortion
        radius = np.tan(angle)
        return radius * polyval(radius**2, (1, k1, k2, k3)) / polyval(radius**2, (1, k4, k5, k6))

    def _widest_angle(self) -> float:
        """Past it the polynomial turns back, and would put ground from outside the view into the picture."""
        angles = np.linspace(0, _WIDEST_FISHEYE if self.model == "equidistant" else _WIDEST_PINHOLE, 2000)
        turning = np.flatnonzero(np.diff(self._radius(angles)) <= 0)
        return float(angles[turning[0] if len(turning) else -1])
