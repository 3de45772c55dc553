"""Arrays as messages."""

from __future__ import annotations

import array
from collections.abc import Sequence
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image

from informer_model.core.classes import LabelClass
from informer_model.core.pixels import Pixels
from informer_model.media.encodings import JPEG_FORMAT, encode_jpeg, raw_fields

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def image_message(header: Any, pixels: Pixels) -> Image:
    # Humble checks anything but an array.array element by element, for seconds a frame.
    return Image(header=header, data=array.array("B", pixels.tobytes()), **raw_fields(pixels))


def jpeg_message(header: Any, pixels: Pixels, quality: int) -> CompressedImage:
    return CompressedImage(header=header, format=JPEG_FORMAT, data=array.array("B", encode_jpeg(pixels, quality)))


def label_info_message(header: Any, classes: Sequence[LabelClass], label_info: Any, vision_class: Any) -> Any:
    """The two types come from vision_msgs, which may be absent."""
    class_map = [vision_class(class_id=item.id, class_name=item.name) for item in classes]
    return label_info(header=header, class_map=class_map, threshold=0.0)
