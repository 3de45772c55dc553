"""`obstacles`: points where free ground ends, for each camera and for all of them together."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from informer_model.core.errors import InformerError
from informer_model.media.clouds import CLOUD_TYPE, plain_cloud
from informer_model.perception.camera import Camera, Placement, View
from informer_model.perception.frames import Result
from informer_model.perception.ground import FREE, LETHAL, UNKNOWN, cell_values, ground_pixels
from informer_model.perception.outlet import Output, header_fields
from informer_model.perception.product import Demand, Product, Setup
from informer_model.perception.settings import GridSettings
from informer_model.perception.transforms import apply

HEIGHT = 0.25  # The collision monitor takes points from 0.05 to 0.5 m by default.
_BEARINGS = 1440  # A person at 10 m gets twice the four points that the monitor asks for.
_STEPS = 200  # along each ray
Points = NDArray[np.float32]  # [3, n]


class GroundRays:
    """Rays along the ground from below the camera, and the pixel at each step."""

    def __init__(self, placement: Placement, reach: float) -> None:
        self.placement = placement
        bearings = np.linspace(-np.pi, np.pi, _BEARINGS, endpoint=False, dtype=np.float32)[:, None]
        # Steps are shorter nearby, where a small thing matters most.
        distances = reach * np.linspace(0, 1, _STEPS + 1, dtype=np.float32)[1:] ** 1.5
        x = (np.cos(bearings) * distances + placement.optical_in_base[0, 3]).ravel()
        y = (np.sin(bearings) * distances + placement.optical_in_base[1, 3]).ravel()
        steps, self._pixels = ground_pixels(placement, x, y)
        self._rays, self._x, self._y = steps // _STEPS, x[steps], y[steps]

    def ends_of_free_ground(self, result: Result, settings: GridSettings) -> Points:
        values = cell_values(result.classes, settings)[result.labels.ravel()[self._pixels]]
        if (values == UNKNOWN).all():  # An empty cloud would say that the way is clear.
            raise InformerError("the camera sees no ground within drivable_area.range. Check its pose and its mask")
        doubted = result.confidence.ravel()[self._pixels] < 255 * settings.min_confidence
        blocked = np.flatnonzero((values == LETHAL) | ((values == FREE) & doubted))
        nearest = blocked[np.diff(self._rays[blocked], prepend=-1) != 0]
        return np.stack((self._x[nearest], self._y[nearest], np.full(len(nearest), HEIGHT))).astype(np.float32)


class Obstacles(Product):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._merged = Output("obstacles", f"{setup.namespace}/obstacles", CLOUD_TYPE)
        self._own = {
            camera: Output("obstacles", f"{camera.namespace}/obstacles", CLOUD_TYPE)
            for camera in setup.cameras
            if camera.namespace != setup.namespace
        }
        self.outputs = [*self._own.values(), self._merged]
        self._rays: dict[Camera, GroundRays] = {}
        self._latest: dict[Camera, tuple[View, Points]] = {}

    def _wanted(self, camera: Camera) -> list[Output]:
        return [output for output in (self._own.get(camera), self._merged) if output and self.outlet.wants(output)]

    def add_demand(self, demand: Demand) -> None:
        demand.placed |= set(filter(self._wanted, self.setup.cameras))
        if len(self.setup.cameras) > 1 and self.outlet.wants(self._merged):
            demand.odometry = True

    def on_view(self, view: View, now: int) -> None:
        camera, frame, wanted = view.camera, view.result.frame, self._wanted(view.camera)
        self._latest.pop(camera, None)
        problem = camera.placement_problem if view.result.fault is None else view.result.fault.text
        if wanted and view.placement is not None:
            try:
                self._latest[camera] = view, self._find(camera, view.placement, view.result)
            except InformerError as error:
                problem = str(error)
        header = header_fields(frame.stamp, self.setup.settings.base_frame)
        for output in wanted:
            # Silence, where an empty cloud would say that the way is clear.
            sources = self.setup.cameras if output == self._merged else [camera]
            if blind := [source.topic for source in sources if source not in self._latest]:
                self.setup.problems[output.topic] = problem or f"there is no view from {', '.join(blind)}"
                continue
            self.setup.problems.pop(output.topic, None)
            points = np.hstack([self._as_seen_from(view, source) for source in sources])
            self.outlet.send(output, {"header": header, **plain_cloud(points)}, frame.received)

    def on_withdrawal(self, camera: Camera, now: int) -> None:
        self._latest.pop(camera, None)
        for output in self._wanted(camera):
            self.setup.problems[output.topic] = f"there is no view from {camera.topic}"

    def _find(self, camera: Camera, placement: Placement, result: Result) -> Points:
        settings = self.setup.settings.drivable_area
        if camera not in self._rays or not self._rays[camera].placement.same_as(placement):
            self._rays[camera] = GroundRays(placement, settings.range)
        return self._rays[camera].ends_of_free_ground(result, settings)

    def _as_seen_from(self, newest: View, camera: Camera) -> Points:
        """A camera's latest points, with the vehicle's motion since then taken out if that is known."""
        view, points = self._latest[camera]
        then, now = view.vehicle, newest.vehicle
        if view is newest or then is None or now is None or then.stretches != now.stretches:
            return points
        moved = apply(np.linalg.inv(now.matrix) @ then.matrix, points)
        moved[2] = HEIGHT
        return moved
