"""The one way from frames to products. The node, the bag writer and the picture writer are its ends.

An end calls `segment` and then `deliver` for each frame, hands over calibrations, transforms and clouds as they come,
and calls `advance` as time passes. `now` is always nanoseconds on a steady clock: the node's, or a log's own times.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from informer_model.core.classes import LabelClass
from informer_model.core.errors import InformerError
from informer_model.media.clouds import Cloud
from informer_model.media.topics import output_namespaces
from informer_model.perception.camera import Camera, View, make_cameras
from informer_model.perception.frames import SECOND, Frame, Result, stamp_of
from informer_model.perception.freshness import staleness
from informer_model.perception.lidar import Lidar, Scan, ScanLabeller
from informer_model.perception.outlet import Outlet
from informer_model.perception.product import Demand, Product, Setup
from informer_model.perception.products.autoware_mask import AutowareMask
from informer_model.perception.products.descriptions import Calibration, ClassNames
from informer_model.perception.products.drivable_area import DrivableArea
from informer_model.perception.products.ground_map import GroundMap
from informer_model.perception.products.labelled_points import LabelledPoints
from informer_model.perception.products.obstacles import Obstacles
from informer_model.perception.products.pictures import Pictures
from informer_model.perception.settings import NodeSettings
from informer_model.perception.transforms import Transform, TransformBuffer, frame_name
from informer_model.runtime.segmenter import Segmenter

PRODUCTS: tuple[type[Product], ...] = (
    *(ClassNames, Pictures, AutowareMask, Calibration),
    *(DrivableArea, Obstacles, GroundMap, LabelledPoints),
)
_PATIENCE = SECOND // 5  # for a calibration or a transform that comes a little after its frame
_MAX_WAITING = 32


def check_classes(settings: NodeSettings, classes: Sequence[LabelClass]) -> None:
    """Raise an InformerError if a setting names a class that the model lacks."""
    for product in PRODUCTS:
        product.check(settings, classes)


class Pipeline:
    """The topics in `settings` must be absolute. `namespace` is the node's, such as /robot1."""

    def __init__(self, settings: NodeSettings, outlet: Outlet, namespace: str = "") -> None:
        self.cameras = {camera.topic: camera for camera in make_cameras(settings.image_topics, settings)}
        self.lidars = {topic: Lidar(topic, space) for topic, space in output_namespaces(settings.lidar_topics).items()}
        cameras, lidars = list(self.cameras.values()), list(self.lidars.values())
        self.setup = Setup(settings, cameras, lidars, outlet, f"{namespace.rstrip('/')}/segmentation")
        self.transforms = TransformBuffer()
        self._products = [product(self.setup) for product in PRODUCTS]
        self.outputs = [output for product in self._products for output in product.outputs]
        self._labeller = ScanLabeller(cameras)
        # Each result with the time of its delivery.
        self._results: dict[Camera, deque[tuple[Result, int]]] = {camera: deque() for camera in cameras}
        self._scans: deque[Scan] = deque()
        self._lock = threading.RLock()

    def demand(self) -> Demand:
        demand = Demand()
        for product in self._products:
            product.add_demand(demand)
        return demand

    def needed_transforms(self) -> list[tuple[str, str]]:
        """Target and source frames. A source is empty until a message has named it."""
        demand, settings = self.demand(), self.setup.settings
        sensors = [camera.tf_frame for camera in demand.placed if camera.mounting.fixed_pose is None]
        sensors += [lidar.tf_frame for lidar in demand.scanned]
        pairs = [(settings.base_frame, frame) for frame in sensors]
        return [*pairs, (settings.fixed_frame, settings.base_frame)] if demand.odometry else pairs

    def problems(self) -> dict[str, str]:
        """By topic: why a wanted output is unknown or absent."""
        wanted = (output.topic for output in self.outputs if self.setup.outlet.wants(output))
        found = {topic: self.setup.problems.get(topic) for topic in wanted}
        found |= {lidar.topic: lidar.problem for lidar in self.demand().scanned}
        return {topic: problem for topic, problem in found.items() if problem}

    def announce(self, classes: Sequence[LabelClass] | None, now: int) -> None:
        """Latch unknown grids or, given a model's classes, their names."""
        with self._lock:
            for product in self._products:
                product.announce(classes, now)

    def segment(self, segmenter: Segmenter, frame: Frame) -> Result:
        """The slow step. It holds up no other call."""
        return self.cameras[frame.camera].segment(segmenter, frame, self.setup.settings.detect_frozen)

    def deliver(self, result: Result, now: int) -> None:
        camera = self.cameras[result.frame.camera]
        camera.stamp_age = (self.setup.outlet.clock() - (now - result.frame.received) - result.frame.stamp) / SECOND
        camera.fault = result.fault or staleness(camera, result, now, self.setup.settings)
        camera.last_model_seconds, result = result.model_seconds, result._replace(fault=camera.fault)
        for product in self._products:
            product.on_result(camera, result)
        with self._lock:
            camera.last_delivery = now
            self._results[camera].append((result, now))
            self._release(now)

    def add_calibration(self, camera: str, info: Any, now: int) -> None:
        with self._lock:
            self.cameras[camera].info = info
            self._release(now)

    def add_transforms(self, message: Any, static: bool, now: int) -> None:
        self.transforms.add(message, static)
        if self._has_waiting():
            with self._lock:
                self._release(now)

    def add_cloud(self, topic: str, message: Any, now: int) -> None:
        """A broken cloud raises an InformerError, and changes nothing."""
        lidar = self.lidars[topic]
        scan = Scan(lidar, Cloud(message), stamp_of(message.header), message.header.frame_id, now)
        with self._lock:
            lidar.tf_frame = frame_name(scan.frame_id)
            self._scans.append(scan)
            self._release(now)

    def advance(self, now: int, allowance: float = 0) -> None:
        """`allowance` is the seconds, beyond stale_after, that the model may take between a camera's results."""
        with self._lock:
            self._release(now)
            limit = (self.setup.settings.stale_after + allowance) * SECOND
            for camera in self.setup.cameras:
                if camera.last_delivery is not None and now - camera.last_delivery > limit:
                    self.withdraw(camera, now)
            for product in self._products:
                product.on_time(now)

    def withdraw(self, camera: Camera, now: int) -> None:
        """Take back all that stands on the word of this camera."""
        with self._lock:
            if camera.last_delivery is None:
                return
            camera.last_delivery = None
            self._results[camera].clear()
            self._labeller.forget(camera)
            for product in self._products:
                product.on_withdrawal(camera, now)

    def halt(self, now: int) -> None:
        """Drop what waits, and leave no free road behind."""
        with self._lock:
            self._scans.clear()
            for camera in self.setup.cameras:
                self.withdraw(camera, now)

    def finish(self, now: int) -> None:
        """The input has ended, so nothing more is worth waiting for."""
        with self._lock:
            self._release(now, final=True)

    def _has_waiting(self) -> bool:
        return bool(self._scans) or any(self._results.values())

    def _release(self, now: int, final: bool = False) -> None:
        """Pass on, in order, the results and scans that have what they need or have waited long enough."""
        if not self._has_waiting():
            return
        demand = self.demand()
        for results in self._results.values():
            while results:
                result, delivered = results[0]
                overdue = final or now - delivered >= _PATIENCE or len(results) > _MAX_WAITING
                if (view := self._view_of(result, demand, overdue)) is None:
                    break
                results.popleft()
                self._pass_on(view, demand, now)
        while self._scans:
            waited = now - self._scans[0].received
            overdue = final or waited >= self._patience_for(self._scans[0]) or len(self._scans) > _MAX_WAITING
            if not self._label_first_scan(overdue, waited >= _PATIENCE, now):
                break

    def _patience_for(self, scan: Scan) -> float:
        settings = self.setup.settings.lidar
        if self._labeller.expects_nearer_view(scan.stamp, settings):
            return max(settings.max_wait, settings.model_wait) * SECOND
        return settings.max_wait * SECOND

    def _pass_on(self, view: View, demand: Demand, now: int) -> None:
        if demand.scanned:
            self._labeller.remember(view)
        else:
            self._labeller.forget_all()
        for product in self._products:
            product.on_view(view, now)

    def _view_of(self, result: Result, demand: Demand, overdue: bool) -> View | None:
        """None while it is worth waiting."""
        camera, settings = self.cameras[result.frame.camera], self.setup.settings
        placement, problem = None, None
        try:
            placement = camera.place(result.frame, settings.base_frame, self.transforms)
        except InformerError as error:
            problem = str(error)
        vehicle, odometry_problem = self._look_up(settings.fixed_frame, settings.base_frame, result.frame.stamp)
        if not overdue:
            if camera.info is None or (camera in demand.placed and (placement is None or placement.extrapolated)):
                return None
            # A vehicle without odometry must not delay every grid.
            expected = camera.had_odometry or self.transforms.connects(settings.fixed_frame, settings.base_frame)
            if demand.odometry and expected and (vehicle is None or vehicle.extrapolated):
                return None
        camera.placement_problem, camera.had_odometry = problem, vehicle is not None
        return View(camera, result, placement if result.fault is None else None, vehicle, odometry_problem)

    def _label_first_scan(self, overdue: bool, out_of_patience: bool, now: int) -> bool:
        scan, settings = self._scans[0], self.setup.settings
        if not (overdue or self._labeller.has_nearest_views(scan.stamp)):
            return False
        mount, problem = self._look_up(settings.base_frame, scan.frame_id, scan.stamp)
        vehicle, _ = self._look_up(settings.fixed_frame, settings.base_frame, scan.stamp)
        if not (overdue or out_of_patience) and (mount is None or (vehicle is not None and vehicle.extrapolated)):
            return False
        self._scans.popleft()
        scan.lidar.problem = None if mount is not None else f"the lidar has no pose: {problem}"
        labelled = self._labeller.label(scan, None if mount is None else mount.matrix, vehicle, settings.lidar)
        for product in self._products:
            product.on_scan(labelled, now)
        return True

    def _look_up(self, target: str, source: str, stamp: int) -> tuple[Transform | None, str | None]:
        """The transform, or why there is none."""
        try:
            return self.transforms.lookup(target, source, stamp), None
        except InformerError as error:
            return None, str(error)
