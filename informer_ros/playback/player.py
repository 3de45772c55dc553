"""Publishes a recording in real time, on the topics that a running segmenter listens to."""

from __future__ import annotations

import itertools
import time
from pathlib import Path
from typing import Any

import rclpy
from builtin_interfaces.msg import Time
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from informer_model.media.bags import types
from informer_model.perception.settings import NodeSettings
from informer_ros.node.messages import image_message, jpeg_message, message_class
from informer_ros.playback.recording import Frame, open_recording

_JPEG_QUALITY = 92
_MAX_PAUSE_SECONDS = 5.0
_SETTLE_SECONDS = 0.5


class Player(Node):
    def __init__(self) -> None:
        super().__init__("replay")
        self._outputs: dict[str, Any] = {}

    def play(self, path: Path, loop: bool, rate: float) -> None:
        recording = open_recording(path, *self._segmenter_topics())
        self._advertise_extras(recording.extra_types)
        for topic in recording.topics:
            kind = CompressedImage if topic.endswith("/compressed") else Image
            self._outputs[topic] = self.create_publisher(kind, topic, 2)
        while not all(self._outputs[topic].get_subscription_count() for topic in recording.topics):
            time.sleep(0.1)
        time.sleep(_SETTLE_SECONDS)  # The other side of the match may come a moment later.
        for _ in itertools.count() if loop else range(1):
            due, latest = time.monotonic(), None
            for item in recording:
                if latest is not None:  # Frames may be out of order, and a recorder may have paused.
                    due += min(max(item.seconds - latest, 0), _MAX_PAUSE_SECONDS) / rate
                latest = item.seconds if latest is None else max(item.seconds, latest)
                time.sleep(max(0.0, due - time.monotonic()))
                if isinstance(item, Frame):
                    self._publish_frame(item)
                elif item.topic in self._outputs:
                    self._outputs[item.topic].publish(item.data)
            time.sleep(1 / float(recording.rate) / rate)
        self.get_logger().info(f"Finished playing {path}. Ctrl-C stops the node; loop:=true repeats the input.")
        time.sleep(_SETTLE_SECONDS)

    def _advertise_extras(self, kinds: dict[str, str]) -> None:
        for topic, kind in kinds.items():
            qos = QoSProfile(depth=100 if kind == types.TRANSFORMS else 2)
            if topic == "/tf_static" or kind == types.CAMERA_INFO:  # These may have a single message.
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            try:
                self._outputs[topic] = self.create_publisher(message_class(kind), topic, qos)
            except ImportError as error:
                self.get_logger().warning(f"{topic} is not played: {error}.")

    def _segmenter_topics(self) -> list[list[str]]:
        """Its cameras and its lidars. Asking the node covers parameter files too."""
        client = self.create_client(GetParameters, "segmenter/get_parameters")
        while True:
            if client.wait_for_service(timeout_sec=0.5):
                answer = client.call_async(GetParameters.Request(names=["image_topics", "lidar_topics"]))
                rclpy.spin_until_future_complete(self, answer, timeout_sec=2.0)
                if answer.done() and answer.result().values:
                    cameras, lidars = (
                        list(value.string_array_value) or value.string_value for value in answer.result().values
                    )
                    settings = NodeSettings(image_topics=cameras, lidar_topics=lidars)
                    topics = settings.image_topics, settings.lidar_topics
                    return [list(map(self.resolve_topic_name, names)) for names in topics]

    def _publish_frame(self, frame: Frame) -> None:
        if frame.original is not None:
            self._outputs[frame.topic].publish(frame.original)
            return
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="camera")
        if frame.header:
            stamp = Time(sec=int(frame.header.stamp.sec), nanosec=int(frame.header.stamp.nanosec))
            header = Header(stamp=stamp, frame_id=frame.header.frame_id)
        compressed = frame.topic.endswith("/compressed")
        message = jpeg_message(header, frame.image, _JPEG_QUALITY) if compressed else image_message(header, frame.image)
        self._outputs[frame.topic].publish(message)
