"""One camera's images and their descriptions. Each is drawn only while someone subscribes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from informer_model import Segmentation
from informer_model.core.classes import LabelClass
from informer_model.core.pixels import Pixels
from informer_model.media.drawing import Painter
from informer_ros.messages import LATCHED, image_message, jpeg_message, label_info_message
from informer_ros.settings import NodeSettings

# Reliable, which suits every subscriber. Keeping few means that a slow one loses frames and holds up no one.
_DEPTH = 2


class Outputs:
    def __init__(self, node: Node, namespace: str, classes: Sequence[LabelClass], settings: NodeSettings) -> None:
        self._painter, self._quality = Painter(classes, settings.overlay_opacity), settings.jpeg_quality
        self._images = {
            name: node.create_publisher(Image, f"{namespace}/{name}", _DEPTH)
            for name in ("labels", "confidence", "color", "overlay")  # The planner's inputs go first.
        }
        self._jpeg = node.create_publisher(CompressedImage, f"{namespace}/overlay/compressed", _DEPTH)
        self._info = node.create_publisher(CameraInfo, f"{namespace}/camera_info", _DEPTH)
        with suppress(ImportError):
            from vision_msgs.msg import LabelInfo, VisionClass

            header = Header(stamp=node.get_clock().now().to_msg())
            self._names = node.create_publisher(LabelInfo, f"{namespace}/label_info", LATCHED)
            self._names.publish(label_info_message(header, classes, LabelInfo, VisionClass))

    def publish(self, header: Any, image: Pixels, result: Segmentation, info: Any) -> None:
        picture = cache(lambda name: self._painter.render(name, image, *result))
        if info is not None and self._info.get_subscription_count():
            stamped = copy.copy(info)
            stamped.header = header  # Consumers pair it with the images by their stamp.
            self._info.publish(stamped)
        for name, publisher in self._images.items():
            if publisher.get_subscription_count():
                publisher.publish(image_message(header, picture(name)))
        if self._jpeg.get_subscription_count():
            self._jpeg.publish(jpeg_message(header, picture("overlay"), self._quality))
