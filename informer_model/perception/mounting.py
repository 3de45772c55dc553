"""How a camera sits on the vehicle: where, how it is turned, and what of the vehicle is in view."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from informer_model.core.classes import IGNORE
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels, resize_labels, size_of
from informer_model.core.sizes import Size
from informer_model.media.images import read_rgb
from informer_model.perception.settings import CameraSettings, Pose
from informer_model.perception.transforms import Matrix, rigid
from informer_model.runtime.segmenter import Segmentation, Segmenter

# The optical frame (x right, y down, z ahead) in the camera's body frame (x ahead, y left, z up).
OPTICAL_IN_BODY = rigid((0, 0, 0), Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]))
# The sine of 30 degrees. A camera whose axis points higher than that is not there to see the ground.
_SKYWARD = 0.5


def optical_pose(pose: Pose) -> Matrix:
    """The optical frame in the base frame."""
    body = rigid((pose.x, pose.y, pose.z), Rotation.from_euler("xyz", (pose.roll, pose.pitch, pose.yaw)))
    return body @ OPTICAL_IN_BODY


class Mounting:
    def __init__(self, name: str, settings: CameraSettings) -> None:
        self._quarter_turns, self._frame_axes = settings.rotation // 90, settings.frame_axes
        self.fixed_pose = None if settings.pose is None else optical_pose(settings.pose)
        self._mask: Pixels | None = None
        if settings.mask:
            self._mask = self._fitted_mask = _read_mask(name, settings.mask)

    def upright_size(self, frame: Size) -> Size:
        return frame.turned(self._quarter_turns)

    def segment(self, segmenter: Segmenter, image: Pixels) -> Segmentation:
        """The model sees the frame upright. The result lines up with the frame as it came."""
        labels, confidence = segmenter(image, self._quarter_turns)
        if self._mask is not None:
            if self._fitted_mask.shape != labels.shape:
                self._fitted_mask = resize_labels(self._mask, size_of(labels))
            cv2.max(labels, self._fitted_mask, labels)
            cv2.subtract(confidence, self._fitted_mask, confidence)
        return Segmentation(labels, confidence)

    def from_transform(self, frame_in_base: Matrix) -> Matrix:
        """The optical frame, given the frame that camera_info names. Some drivers name the camera's body."""
        is_body = frame_in_base[2, 2] > _SKYWARD if self._frame_axes == "auto" else self._frame_axes == "body"
        return frame_in_base @ OPTICAL_IN_BODY if is_body else frame_in_base


def _read_mask(camera: str, path: str) -> Pixels:
    """IGNORE on the vehicle, and 0 elsewhere."""
    try:
        white = read_rgb(Path(path).expanduser()).max(-1) > 127
    except InformerError as error:
        raise InformerError(f"cameras.{camera}.mask: {error} Give an image that is white on the vehicle.") from None
    if white.all() or not white.any():
        raise InformerError(f"cameras.{camera}.mask: {path} must be white on the vehicle and black elsewhere.")
    return np.where(white, IGNORE, 0).astype(np.uint8)
