"""Publishes one camera's grid, and withdraws it when it can no longer be trusted."""

from __future__ import annotations

import array
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from numpy.typing import NDArray
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time

from informer_model import Segmentation
from informer_model.core.classes import LabelClass
from informer_model.core.errors import InformerError, reason
from informer_ros.ground import UNKNOWN, GroundGrid, OpticalPose
from informer_ros.lens import Lens
from informer_ros.messages import LATCHED
from informer_ros.settings import CameraSettings, NodeSettings


class Transforms:
    """TF, where tf2_ros is installed."""

    def __init__(self, node: Node) -> None:
        import tf2_ros
        from tf2_msgs.msg import TFMessage

        self._error = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        node.create_subscription(TFMessage, "/tf", self._hear, 100)
        node.create_subscription(
            TFMessage, "/tf_static", self._hear, QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )

    def _hear(self, message: Any) -> None:
        # All are stored as static, so the latest counts whatever its stamp: a looping bag turns time back.
        for transform in message.transforms:
            self._buffer.set_transform_static(transform, "segmenter")

    def pose(self, base_frame: str, optical_frame: str) -> OpticalPose:
        try:
            found = self._buffer.lookup_transform(base_frame, optical_frame, Time()).transform
        except self._error as error:
            raise InformerError(f"TF has no pose for the camera ({reason(error)})") from None
        place, turn = found.translation, found.rotation
        return OpticalPose((place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w))


class DrivableArea:
    def __init__(
        self,
        node: Node,
        topic: str,
        settings: NodeSettings,
        camera: CameraSettings,
        classes: Sequence[LabelClass],
        transforms: Transforms | None,
    ) -> None:
        self._node, self._settings, self._classes = node, settings, classes
        self._rectified, self._transforms = bool(camera.rectified), transforms
        self._pose = camera.pose and OpticalPose.of(camera.pose)
        self._publisher = node.create_publisher(OccupancyGrid, topic, LATCHED)
        self._grid: GroundGrid | None = None
        self._lock = threading.Lock()
        self._standing = self._closed = False
        self.problem: str | None = None

    @property
    def wanted(self) -> bool:
        """Without a pose or a subscriber, having no grid is no fault."""
        return self._pose is not None or self._publisher.get_subscription_count() > 0

    def update(self, stamp: Any, result: Segmentation, info: Any) -> None:
        try:
            if info is None:
                raise InformerError("no camera_info has arrived beside the image topic")
            lens = Lens.of(info, self._rectified)
            self._grid = self._grid or GroundGrid(self._classes, self._settings.drivable_area)
            cells = self._grid.project(result, lens, self._pose or self._look_up(info.header.frame_id))
        except InformerError as error:
            self.problem = str(error)
            self.withdraw()
            return
        with self._lock:
            if not self._closed:
                self._publish(stamp, cells)
                self._standing, self.problem = True, None

    def close(self) -> None:
        self._closed = True
        self.withdraw()
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def withdraw(self) -> None:
        """Nav2 ignores stamps, and would keep the last grid for ever."""
        with self._lock:
            if self._standing:
                self._standing = False
                self._publish(
                    self._node.get_clock().now().to_msg(),
                    np.full(self._settings.drivable_area.side**2, UNKNOWN, np.int8),
                )

    def _look_up(self, optical_frame: str) -> OpticalPose:
        if self._transforms is None:
            raise InformerError("the camera has no pose: set cameras.<name>.pose, or install tf2_ros")
        return self._transforms.pose(self._settings.base_frame, optical_frame)

    def _publish(self, stamp: Any, cells: NDArray[np.int8]) -> None:
        settings, message = self._settings.drivable_area, OccupancyGrid(data=array.array("b", cells.tobytes()))
        message.header.stamp = message.info.map_load_time = stamp
        message.header.frame_id = self._settings.base_frame
        message.info.resolution, message.info.width, message.info.height = (
            settings.resolution,
            settings.side,
            settings.side,
        )
        message.info.origin.position.x = message.info.origin.position.y = -settings.side / 2 * settings.resolution
        self._publisher.publish(message)
