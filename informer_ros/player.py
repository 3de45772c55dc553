"""Publishes a recording in real time, on the topics that a running segmenter listens to."""

from __future__ import annotations

import itertools
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from informer_model.media.bags import types
from informer_ros.messages import image_message, jpeg_message
from informer_ros.recording import Extra, Frame, open_recording
from informer_ros.settings import NodeSettings

_JPEG_QUALITY = 92
_MAX_PAUSE_SECONDS = 5.0
_SETTLE_SECONDS = 0.5


class Player(Node):
    def __init__(self) -> None:
        super().__init__("replay")
        self._outputs: dict[str, Any] = {}
        self._extra_types = {types.CAMERA_INFO: CameraInfo}
        with suppress(ImportError):
            from tf2_msgs.msg import TFMessage

            self._extra_types[types.TRANSFORMS] = TFMessage

    def play(self, path: Path, loop: bool) -> None:
        recording = open_recording(path, self._segmenter_topics())
        for topic in recording.topics:
            self._outputs[topic] = self.create_publisher(
                CompressedImage if topic.endswith("/compressed") else Image, topic, 2
            )
        while not all(publisher.get_subscription_count() for publisher in self._outputs.values()):
            time.sleep(0.1)
        time.sleep(_SETTLE_SECONDS)  # The other side of the match may come a moment later.
        for _ in itertools.count() if loop else range(1):
            due, latest = time.monotonic(), None
            for item in recording:
                # Frames may be out of order, and a recorder may have paused.
                due += 0 if latest is None else min(max(item.seconds - latest, 0), _MAX_PAUSE_SECONDS)
                latest = max(item.seconds, latest or item.seconds)
                time.sleep(max(0.0, due - time.monotonic()))
                self._publish_frame(item) if isinstance(item, Frame) else self._publish_extra(item)
            time.sleep(float(1 / recording.rate))
        self.get_logger().info(f"Finished playing {path}. Ctrl-C stops the node; loop:=true repeats the input.")
        time.sleep(_SETTLE_SECONDS)

    def _segmenter_topics(self) -> list[str]:
        """Asking the node covers parameter files too, and it answers only once its model is ready."""
        client = self.create_client(GetParameters, "segmenter/get_parameters")
        while True:
            if client.wait_for_service(timeout_sec=0.5):
                answer = client.call_async(GetParameters.Request(names=["image_topics"]))
                rclpy.spin_until_future_complete(self, answer, timeout_sec=2.0)
                if answer.done() and answer.result().values:
                    value = answer.result().values[0]
                    topics = NodeSettings(
                        image_topics=list(value.string_array_value) or value.string_value
                    ).image_topics
                    return [self.resolve_topic_name(topic) for topic in topics]

    def _publish_frame(self, frame: Frame) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="camera")
        if frame.header:
            stamp = Time(sec=int(frame.header.stamp.sec), nanosec=int(frame.header.stamp.nanosec))
            header = Header(stamp=stamp, frame_id=frame.header.frame_id)
        compressed = frame.topic.endswith("/compressed")
        message = jpeg_message(header, frame.image, _JPEG_QUALITY) if compressed else image_message(header, frame.image)
        self._outputs[frame.topic].publish(message)

    def _publish_extra(self, extra: Extra) -> None:
        if extra.type in self._extra_types:
            if extra.topic not in self._outputs:
                # Latched, since it is made at the first message and may have no second.
                qos = QoSProfile(
                    depth=1 if extra.type == types.CAMERA_INFO else 100, durability=DurabilityPolicy.TRANSIENT_LOCAL
                )
                self._outputs[extra.topic] = self.create_publisher(self._extra_types[extra.type], extra.topic, qos)
            self._outputs[extra.topic].publish(extra.data)
