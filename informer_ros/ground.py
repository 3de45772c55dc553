"""Labels on a grid of flat ground around the vehicle. Needs no ROS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from informer_model import Segmentation
from informer_model.core.classes import LabelClass
from informer_model.core.errors import InformerError
from informer_model.core.pixels import size_of
from informer_model.core.sizes import Size
from informer_ros.lens import Lens
from informer_ros.settings import GridSettings, Pose

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
# The optical frame (x right, y down, z ahead) in the camera's body frame.
_OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


class OpticalPose(NamedTuple):
    """The camera's optical frame in the base frame, as TF gives it."""

    position: tuple[float, ...]
    quaternion: tuple[float, ...]  # x, y, z, w

    @classmethod
    def of(cls, pose: Pose) -> OpticalPose:
        body = Rotation.from_euler("xyz", (pose.roll, pose.pitch, pose.yaw))
        return cls((pose.x, pose.y, pose.z), tuple((body * _OPTICAL).as_quat()))


def cell_values(classes: Sequence[LabelClass], settings: GridSettings) -> NDArray[np.int8]:
    """The grid's value for each class id."""
    ids = {item.name: item.id for item in classes}
    values = np.full(256, UNKNOWN, np.int8)
    values[list(ids.values())] = OCCUPIED
    for setting, value in (("free_classes", FREE), ("unknown_classes", UNKNOWN)):
        for name in getattr(settings, setting):
            if name not in ids:
                raise InformerError(f"drivable_area.{setting}: the model has no class {name!r}, only {', '.join(ids)}")
            values[ids[name]] = value
    return values


class GroundGrid:
    """A square around the base frame's origin. Rows run along y, and columns along x."""

    def __init__(self, classes: Sequence[LabelClass], settings: GridSettings) -> None:
        self._settings, self._values = settings, cell_values(classes, settings)
        self._view: tuple[Lens, OpticalPose, Size] | None = None

    def project(self, result: Segmentation, lens: Lens, pose: OpticalPose) -> NDArray[np.int8]:
        view = lens, pose, size_of(result.labels)
        if view != self._view:
            self._cells, self._pixels = self._visible_cells(*view)
            self._view = view
        sure = result.confidence.ravel()[self._pixels] >= 255 * self._settings.min_confidence
        grid = np.full(self._settings.side**2, UNKNOWN, np.int8)
        grid[self._cells[sure]] = self._values[result.labels.ravel()[self._pixels[sure]]]
        return grid.reshape(self._settings.side, -1)

    def _visible_cells(self, lens: Lens, pose: OpticalPose, frame: Size) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The cells in view, and the pixel at the centre of each."""
        if pose.position[2] <= 0:
            raise InformerError("the camera is not above base_frame, which must lie on the ground")
        side = self._settings.side
        x, y = np.meshgrid(*[(np.arange(side) + 0.5 - side / 2) * self._settings.resolution] * 2)
        ground = np.stack((x.ravel(), y.ravel(), np.zeros(side * side)), -1)
        pixels = np.round(lens.project(Rotation.from_quat(pose.quaternion).inv().apply(ground - pose.position), frame))
        cells = np.flatnonzero(((pixels >= 0) & (pixels < frame)).all(1))
        columns, rows = pixels[cells].astype(np.intp).T
        return cells, rows * frame[0] + columns
