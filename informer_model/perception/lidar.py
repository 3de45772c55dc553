"""Labels for lidar scans, from the frames nearest in time."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import IGNORE, LabelClass
from informer_model.core.pixels import Pixels
from informer_model.media.clouds import Cloud
from informer_model.perception.camera import Camera, View
from informer_model.perception.frames import SECOND, TIME_JUMP
from informer_model.perception.lens import InView
from informer_model.perception.occlusion import hidden
from informer_model.perception.settings import LidarSettings
from informer_model.perception.transforms import Matrix, Transform, apply

_VIEWS_KEPT = 24  # A scan arrives a few frames after its stamp.
_AT_ONCE = SECOND // 20  # Stamps this close need no odometry between them.
_NEAREST_METRES = 0.1


class Lidar:
    def __init__(self, topic: str, namespace: str) -> None:
        self.topic, self.namespace = topic, namespace
        self.tf_frame = ""
        self.problem: str | None = None  # why the latest scan got no labels


class Scan(NamedTuple):
    lidar: Lidar
    cloud: Cloud
    stamp: int
    frame_id: str
    received: int


class LabelledScan(NamedTuple):
    source: Scan
    positions: NDArray[np.float32]  # [3, points], in the lidar's frame
    labels: Pixels
    confidence: Pixels
    cameras: NDArray[np.uint8]  # the position, among the cameras, of the one that labelled each point
    classes: Sequence[LabelClass]
    lidar_in_base: Matrix | None
    vehicle: Transform | None


class ScanLabeller:
    """Remembers each camera's recent views."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self._views: dict[Camera, deque[View]] = {camera: deque(maxlen=_VIEWS_KEPT) for camera in cameras}
        self._classes: Sequence[LabelClass] = ()

    def remember(self, view: View) -> None:
        views, result = self._views[view.camera], view.result
        if result.classes != self._classes:  # One cloud must not mix the ids of two models.
            self._classes = result.classes
            self.forget_all()
        if view.placement is None or (views and result.frame.stamp < _stamp(views[-1]) - TIME_JUMP):
            views.clear()
        if view.placement is not None and not result.repeated:
            without_image = result.frame._replace(image=np.empty((0, 0, 3), np.uint8))
            views.append(view._replace(result=result._replace(frame=without_image)))

    def forget(self, camera: Camera) -> None:
        self._views[camera].clear()

    def forget_all(self) -> None:
        for views in self._views.values():
            views.clear()

    def has_nearest_views(self, stamp: int) -> bool:
        """Whether no later frame could be nearer in time. A faulty or withdrawn camera is not waited for."""
        working = [
            views
            for camera, views in self._views.items()
            if not (camera.fault or camera.placement_problem or camera.is_withdrawn)
        ]
        return all(views and _stamp(views[-1]) >= stamp for views in working)

    def expects_nearer_view(self, stamp: int, settings: LidarSettings) -> bool:
        """Whether the model is at work on a frame that would serve this stamp better than any before it."""
        for camera, views in self._views.items():
            offsets = [settings.max_offset * SECOND, *(abs(_stamp(view) - stamp) for view in views)]
            if (coming := camera.stamp_in_model) is not None and abs(coming - stamp) < min(offsets):
                return True
        return False

    def label(
        self, scan: Scan, lidar_in_base: Matrix | None, vehicle: Transform | None, settings: LidarSettings
    ) -> LabelledScan:
        positions, count = scan.cloud.positions(), scan.cloud.count
        labels, confidence = np.full(count, IGNORE, np.uint8), np.zeros(count, np.uint8)
        cameras = np.zeros(count, np.uint8)
        labelled = LabelledScan(scan, positions, labels, confidence, cameras, self._classes, lidar_in_base, vehicle)
        if lidar_in_base is None:
            return labelled
        problem: str | None = (
            f"no usable frame is within lidar.max_offset ({settings.max_offset} s) of the cloud's stamp"
        )
        used = False
        for number, views in enumerate(self._views.values()):
            view = min(views, key=lambda item: abs(_stamp(item) - scan.stamp), default=None)
            if view is None or abs(_stamp(view) - scan.stamp) > settings.max_offset * SECOND:
                continue
            motion = _motion(scan, vehicle, view)
            if motion is None:
                problem = "there is no odometry between the stamps of the cloud and the frame"
                continue
            _take_labels(labelled, view, number, motion @ lidar_in_base, settings.min_confidence)
            used = True
        scan.lidar.problem = None if used else problem
        return labelled


def _stamp(view: View) -> int:
    return view.result.frame.stamp


def _motion(scan: Scan, vehicle: Transform | None, view: View) -> Matrix | None:
    """From the base frame at the scan's stamp to the base frame at the view's."""
    if vehicle is not None and view.vehicle is not None:
        if vehicle.stretches != view.vehicle.stretches:
            return None
        return np.linalg.inv(view.vehicle.matrix) @ vehicle.matrix
    return np.eye(4) if abs(_stamp(view) - scan.stamp) <= _AT_ONCE else None


def _take_labels(scan: LabelledScan, view: View, camera: int, lidar_in_base: Matrix, min_confidence: float) -> None:
    """Where cameras overlap, the surer one counts."""
    assert view.placement is not None
    optical = apply(np.linalg.inv(view.placement.optical_in_base) @ lidar_in_base, scan.positions)
    seen = view.placement.lens.project(optical)
    # Drivers put a beam without a return at the origin.
    returned = np.abs(scan.positions.take(seen.points, 1)).max(0, initial=0) > _NEAREST_METRES
    seen = InView(seen.points[returned], seen.rows[returned], seen.columns[returned])
    distances = np.linalg.norm(optical.take(seen.points, 1), axis=0)
    confidence = view.result.confidence[seen.rows, seen.columns]
    better = (confidence >= 255 * min_confidence) & (confidence > scan.confidence[seen.points])
    taken = np.flatnonzero(better & ~hidden(seen, distances, view.placement))
    points = seen.points[taken]
    scan.labels[points] = view.result.labels[seen.rows[taken], seen.columns[taken]]
    scan.confidence[points], scan.cameras[points] = confidence[taken], camera
