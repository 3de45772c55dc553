"""One camera: its subscriptions, what happens to each frame, and its health."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from informer_model import Segmenter
from informer_model.core.errors import reason
from informer_model.media import encodings
from informer_model.media.topics import base_topic, info_topic
from informer_model.perception.health import CameraHealth
from informer_ros.drivable_area import DrivableArea, Transforms
from informer_ros.inputs import TopicInput
from informer_ros.meter import Meter, Timing
from informer_ros.mounting import Mounting
from informer_ros.outputs import Outputs
from informer_ros.settings import CameraSettings, NodeSettings

_WARN_EVERY_SECONDS = 10.0
_DISCOVERY_SECONDS = 3.0
_SIGHT_FAULTS = {
    "covered": "covered: its frames show no detail",
    "blinded": "blinded: its frames are washed out",
    "frozen": "frozen: it repeats the very same frame",
}


class Arrival(NamedTuple):
    data: bytes
    kind: Any
    time: float


class CameraSetup(NamedTuple):
    name: str
    topic: str
    namespace: str
    settings: CameraSettings
    mounting: Mounting


class Camera:
    """`process` runs on the worker's thread, and everything else on the executor's."""

    def __init__(
        self,
        node: Node,
        setup: CameraSetup,
        settings: NodeSettings,
        segmenter: Segmenter,
        transforms: Transforms | None,
        offer: Callable[[Camera, Arrival], bool],
    ) -> None:
        self._node, self._setup, self._segmenter, self._offer = node, setup, segmenter, offer
        self._stale_after = settings.stale_after
        self.meter, self._sight = Meter(time.monotonic()), CameraHealth()
        self._info: Any = None
        self._stamp_age: float | None = None
        self._failure: tuple[float, str] | None = None
        self._warned: dict[str, float] = {}
        own = setup.settings
        if own.rectified is None:
            own = own.model_copy(update={"rectified": "rect" in base_topic(setup.topic).rpartition("/")[2].split("_")})
        self._outputs = Outputs(node, setup.namespace, segmenter.classes, settings)
        self.area = DrivableArea(node, f"{setup.namespace}/drivable_area", settings, own, segmenter.classes, transforms)
        kinds = (CompressedImage, Image) if setup.topic.endswith("/compressed") else (Image, CompressedImage)
        self._calibrations = TopicInput(node, info_topic(setup.topic), [CameraInfo], "auto", self._receive_info)
        self._frames = TopicInput(node, setup.topic, kinds, settings.reliability, self._receive_frame)

    def _receive_frame(self, data: bytes, kind: Any) -> None:
        now = time.monotonic()
        self.meter.count_arrival(now, self._offer(self, Arrival(data, kind, now)))

    def _receive_info(self, data: bytes, kind: Any) -> None:
        self._info = data  # Deserialized only for the frames that are used.

    def process(self, arrival: Arrival) -> None:
        try:
            self._process(arrival)
        except Exception as error:  # Whatever is wrong with a frame, it costs that frame alone.
            self.meter.broken += 1
            self._failure = time.monotonic(), reason(error)
            # One clock for each kind of fault, whatever numbers its message holds.
            self._warn(reason(error)[:12], f"Dropped a frame from {self._setup.topic}: {reason(error)}.")

    def _process(self, arrival: Arrival) -> None:
        message = deserialize_message(arrival.data, arrival.kind)
        image = encodings.decode(message)
        start = time.monotonic()
        result = self._setup.mounting.segment(self._segmenter, image)
        done = time.monotonic()
        info = self._info and deserialize_message(self._info, CameraInfo)
        self._outputs.publish(message.header, image, result, info)
        stamp = message.header.stamp
        self._stamp_age = self._node.get_clock().now().nanoseconds / 1e9 - stamp.sec - stamp.nanosec / 1e9
        self.meter.count_result(Timing(arrival.time, time.monotonic(), done - start))
        self.area.update(stamp, result, info)
        self._sight.look(image, arrival.time)

    def _silence(self, now: float) -> float:
        return now - (self.meter.last_arrival or self.meter.started)

    def _without_results(self, now: float, round_seconds: float) -> bool:
        """Frames may keep coming while all of them are broken, or while the model hangs."""
        last = self.meter.last_result
        return now - (last.published if last else self.meter.started) > self._stale_after + 2 * round_seconds

    def watch(self, round_seconds: float) -> None:
        """`round_seconds` is how long the model takes to serve every camera once."""
        self._frames.follow_publishers()
        self._calibrations.follow_publishers()
        now = time.monotonic()
        if self._silence(now) > self._stale_after or self._without_results(now, round_seconds):
            self.area.withdraw()

    def _verdict(self, now: float, round_seconds: float) -> tuple[Any, str]:
        if self.meter.last_arrival is None and self._silence(now) < _DISCOVERY_SECONDS:
            return DiagnosticStatus.WARN, "Waiting for the first frame"
        if self.meter.last_arrival is None or self._silence(now) > self._stale_after:
            text = f"Stale input, no frames for {self._silence(now):.0f} s: {self._frames.why_silent()}"
            self._warn("stale", text)
            return DiagnosticStatus.ERROR, text
        failure = (
            self._failure[1]
            if self._failure and now - self._failure[0] < self._stale_after + round_seconds + 1
            else None
        )
        if self._without_results(now, round_seconds) and (failure or self.meter.last_result):
            return DiagnosticStatus.ERROR, f"No results: {failure or 'the model is not answering'}"
        problems = [f"Dropped a frame: {failure}"] if failure else []
        if fault := self._sight.fault:
            problems.append(f"The camera is {_SIGHT_FAULTS[fault]}")
            self._warn(fault, f"{self._setup.topic}: {problems[-1]}.")
        if self.area.problem and self.area.wanted:
            problems.append(f"No drivable_area: {self.area.problem}")
            self._warn("area", f"{self._setup.topic}: {problems[-1]}.")
        if self.meter.last_result is None and not problems:
            return DiagnosticStatus.WARN, "Waiting for the first result"
        return (DiagnosticStatus.WARN, "; ".join(problems)) if problems else (DiagnosticStatus.OK, "Segmenting")

    def status(self, round_seconds: float) -> DiagnosticStatus:
        now, meter, last = time.monotonic(), self.meter, self.meter.last_result
        level, text = self._verdict(now, round_seconds)
        rate_in, rate_out = meter.rates(now)
        values = {
            "rate_in_hz": rate_in,
            "rate_out_hz": rate_out,
            "frames_in": meter.received,
            "frames_out": meter.published,
            "frames_dropped": meter.dropped,
            "frames_broken": meter.broken,
            "result_age_ms": last and 1000 * (now - last.arrived),
            "latency_ms": last and 1000 * (last.published - last.arrived),
            "stamp_to_result_ms": self._stamp_age and 1000 * self._stamp_age,
            "model_ms": last and 1000 * last.model_seconds,
            "backend": self._segmenter.backend,
            "precision": self._segmenter.precision,
            "stale": str(self._silence(now) > self._stale_after).lower(),
            "sight": self._sight.fault or "ok",
            "drivable_area": self.area.problem or ("ok" if last else None),
        }
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_name()}: {self._setup.name}",
            hardware_id=self._setup.topic,
            message=text,
            values=[
                KeyValue(key=key, value=f"{value:.1f}" if isinstance(value, float) else str(value))
                for key, value in values.items()
                if value is not None
            ],
        )

    def _warn(self, kind: str, text: str) -> None:
        now = time.monotonic()
        self._warned = {key: last for key, last in self._warned.copy().items() if now - last < _WARN_EVERY_SECONDS}
        if kind not in self._warned:
            self._warned[kind] = now
            self._node.get_logger().warning(text)
