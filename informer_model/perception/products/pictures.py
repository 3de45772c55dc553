"""`labels`, `confidence`, `color`, `overlay` and `overlay/compressed`. Each is drawn only if it is wanted."""

from __future__ import annotations

from functools import cache

import numpy as np

from informer_model.core.pixels import Pixels
from informer_model.media.drawing import Painter
from informer_model.media.encodings import JPEG_FORMAT, encode_jpeg, raw_fields
from informer_model.perception.camera import Camera
from informer_model.perception.frames import Result
from informer_model.perception.outlet import Output, header_fields
from informer_model.perception.product import Product, Setup

IMAGE_TYPE = "sensor_msgs/msg/Image"
RAW_PICTURES = ("labels", "confidence", "color", "overlay")  # The planner's inputs go first.
COMPRESSED_OVERLAY = "overlay/compressed"
_LOWER_QUALITIES = (55, 35, 20, 10)


class Pictures(Product):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        kinds = dict.fromkeys(RAW_PICTURES, IMAGE_TYPE) | {COMPRESSED_OVERLAY: "sensor_msgs/msg/CompressedImage"}
        self._outputs = {
            camera: [Output(name, f"{camera.namespace}/{name}", kind) for name, kind in kinds.items()]
            for camera in setup.cameras
        }
        self.outputs = [output for outputs in self._outputs.values() for output in outputs]

    def on_result(self, camera: Camera, result: Result) -> None:
        frame, settings = result.frame, self.setup.settings
        painter = Painter(result.classes, settings.overlay_opacity)
        picture = cache(lambda name: painter.render(name, frame.image, result.labels, result.confidence))
        for output in filter(self.outlet.wants, self._outputs[camera]):
            if output.name == COMPRESSED_OVERLAY:
                jpeg = _jpeg_within(picture("overlay"), settings.jpeg_quality, frame.jpeg_budget)
                fields = {"format": JPEG_FORMAT, "data": np.frombuffer(jpeg, np.uint8)}
            else:
                fields = {"data": picture(output.name), **raw_fields(picture(output.name))}
            self.outlet.send(output, {"header": header_fields(frame.stamp, frame.frame_id), **fields}, frame.received)


def _jpeg_within(image: Pixels, quality: int, budget: int | None) -> bytes:
    jpeg = encode_jpeg(image, quality)
    for lower in _LOWER_QUALITIES:
        if budget is not None and len(jpeg) > budget and lower < quality:
            jpeg = encode_jpeg(image, lower)
    return jpeg
