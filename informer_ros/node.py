"""The node: cameras that share one model and one worker thread."""

from __future__ import annotations

import logging
import threading
from contextlib import suppress

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from informer_model import Segmenter
from informer_model.core.errors import InformerError, reason
from informer_model.media.topics import camera_name, output_namespaces
from informer_ros.camera import Arrival, Camera, CameraSetup
from informer_ros.drivable_area import Transforms
from informer_ros.ground import cell_values
from informer_ros.mounting import Mounting
from informer_ros.parameters import read_settings
from informer_ros.settings import CameraSettings, NodeSettings
from informer_ros.turns import Turns

_WATCH_SECONDS, _DIAGNOSTICS_SECONDS = 0.2, 1.0
# One slow frame, such as the first at a new size, must not excuse a long silence afterwards.
_MAX_MODEL_SECONDS = 3.0


class _ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line of code.
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


class SegmenterNode(Node):
    def __init__(self) -> None:
        super().__init__("segmenter", automatically_declare_parameters_from_overrides=True)
        logging.getLogger("informer_model").handlers = [_ToRosLog(self)]
        settings = read_settings(self)
        setups = self._camera_setups(settings)
        segmenter = Segmenter.load(settings.model, settings.backend, settings.size, settings.precision)  # type: ignore[arg-type]
        if settings.drivable_area.model_fields_set & {"free_classes", "unknown_classes"}:
            cell_values(segmenter.classes, settings.drivable_area)  # names a misspelt class now
        transforms = None
        if any(setup.settings.pose is None for setup in setups):
            with suppress(ImportError):
                transforms = Transforms(self)

        self._turns: Turns[Camera, Arrival] = Turns()
        self._cameras = [Camera(self, setup, settings, segmenter, transforms, self._turns.offer) for setup in setups]
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 1)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # A paused bag stops simulated time.
        self.create_timer(_WATCH_SECONDS, self._watch, clock=steady)
        self.create_timer(_DIAGNOSTICS_SECONDS, self._report, clock=steady)
        self._worker = threading.Thread(target=self._work, name="segmenter", daemon=True)
        self._worker.start()
        routes = ", ".join(f"{setup.topic} -> {setup.namespace}" for setup in setups)
        self.get_logger().info(
            f"Ready: {settings.model} on the {segmenter.backend} back end in {segmenter.precision}; {routes}"
        )

    def _camera_setups(self, settings: NodeSettings) -> list[CameraSetup]:
        try:
            topics = [self.resolve_topic_name(topic) for topic in settings.image_topics]
        except RuntimeError as error:
            raise InformerError(
                f"image_topics {settings.image_topics} holds an invalid topic name ({reason(error)[:120]})."
            ) from None
        namespaces = output_namespaces(topics)
        names = {topic: camera_name(topic, namespace) for topic, namespace in namespaces.items()}
        for name in settings.cameras:
            if list(names.values()).count(name) != 1:
                known = ", ".join(f"{known} for {topic}" for topic, known in names.items())
                raise InformerError(f"cameras.{name} does not name exactly one camera. The names are: {known}.")
        own = {topic: settings.cameras.get(name, CameraSettings()) for topic, name in names.items()}
        return [
            CameraSetup(name, topic, namespaces[topic], own[topic], Mounting(name, own[topic]))
            for topic, name in names.items()
        ]

    def _work(self) -> None:
        while turn := self._turns.take():
            camera, arrival = turn
            camera.process(arrival)

    def _round_seconds(self) -> float:
        results = (camera.meter.last_result for camera in self._cameras)
        return sum(min(result.model_seconds, _MAX_MODEL_SECONDS) for result in results if result)

    def _watch(self) -> None:
        for camera in self._cameras:
            camera.watch(self._round_seconds())

    def _report(self) -> None:
        message = DiagnosticArray(status=[camera.status(self._round_seconds()) for camera in self._cameras])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def stop(self) -> bool:
        """Leave no free road behind. Returns whether the frame in hand was finished in time."""
        self._turns.close()
        for camera in self._cameras:
            camera.area.close()
        self._worker.join(_MAX_MODEL_SECONDS)
        return not self._worker.is_alive()
