"""One bag in, one bag out."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from informer_model.batch.pipeline import overlap
from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels
from informer_model.core.progress import track
from informer_model.media.bags import types
from informer_model.media.bags.cameras import BagFrame, CameraDecoder
from informer_model.media.bags.reader import Bag, Record
from informer_model.media.bags.writer import BagWriter
from informer_model.media.drawing import Painter
from informer_model.media.encodings import JPEG_FORMAT, encode_jpeg, raw_fields
from informer_model.media.topics import info_topic, output_namespaces
from informer_model.runtime.segmenter import Segmentation, Segmenter

log = logging.getLogger(__name__)
_RAW_OUTPUTS = ("labels", "confidence", "color", "overlay")
OUTPUTS = (*_RAW_OUTPUTS, "overlay/compressed", "camera_info", "label_info", "tf")
DEFAULT_OUTPUTS = ("labels", "overlay/compressed", "camera_info", "label_info", "tf")
_JPEG_QUALITIES = (75, 55, 35, 20, 10)
_OVERLAY_BUDGET = 1.2  # times the JPEG that went in, which leaves the labels room within twice its size
_MAX_COPIES = 1000


class Step(NamedTuple):
    """A frame, and the messages before it that are only copied. Apart, those would crowd frames out of the queue."""

    copies: list[Record]
    frame: BagFrame | None


class BagJob:
    def __init__(
        self, bag: Bag, cameras: Sequence[str], segmenter: Segmenter, outputs: Sequence[str], every: int
    ) -> None:
        self._bag, self._segmenter, self._outputs = bag, segmenter, outputs
        self._painter = Painter(segmenter.classes)
        self._namespaces = output_namespaces(cameras)
        self._decoders = {topic: CameraDecoder(topic, every) for topic in cameras}
        self._written: Counter[str] = Counter()
        self._destinations = {name: found for name in bag.topics if (found := self._copied_to(name))}

    def _copied_to(self, name: str) -> list[str]:
        kind, path = self._bag.topics[name].type, f"/{name.strip('/')}"
        if kind == types.TRANSFORMS and "tf" in self._outputs and path.rpartition("/")[2] in ("tf", "tf_static"):
            return [path]
        if kind == types.CAMERA_INFO and "camera_info" in self._outputs:
            return [f"{space}/camera_info" for camera, space in self._namespaces.items() if info_topic(camera) == path]
        return []

    def run(self, writer: BagWriter) -> None:
        overlap(
            self._steps(),
            lambda step: step.frame and self._segmenter(step.frame.image),
            lambda step, result: self._write(writer, step, result),
        )
        for decoder in self._decoders.values():
            if decoder.lost:
                log.warning(
                    "%s: %d frames of %s are lost: %s.", self._bag.path, decoder.lost, decoder.topic, decoder.first_loss
                )

    def shortfall(self) -> str | None:
        """After `run`: why the result is partial, if it is. Single lost frames are only counted."""
        for topic, decoder in self._decoders.items():
            if decoder.received < (listed := self._bag.topics[topic].messages):
                return f"{self._bag.path} lists {listed} messages on {topic}, and {decoder.received} are readable."
            if not self._written[topic]:
                return f"No frame of {topic} in {self._bag.path} can be decoded: {decoder.first_loss}."
        return self._bag.damage

    def recount(self, messages: Counter[str]) -> None:
        """Replace the frames handed to the writer by those that reached the disk."""
        for topic, namespace in self._namespaces.items():
            pictures = [name for name in self._outputs if name.startswith(_RAW_OUTPUTS)]
            self._written[topic] = min((messages[f"{namespace}/{name}"] for name in pictures), default=0)

    def counts(self) -> dict[str, Any]:
        cameras = {
            topic: {"frames_in": decoder.received, "frames_out": self._written[topic], "frames_lost": decoder.lost}
            for topic, decoder in self._decoders.items()
        }
        keys = ("frames_in", "frames_out", "frames_lost")
        return {**{key: sum(camera[key] for camera in cameras.values()) for key in keys}, "cameras": cameras}

    def _steps(self) -> Iterator[Step]:
        copies: list[Record] = []
        total = sum(self._bag.topics[topic].messages for topic in self._decoders)
        with track(range(0), self._bag.path.name, total) as bar:
            for record in self._bag.records([*self._decoders, *self._destinations]):
                frames: Sequence[BagFrame | None]
                if record.topic in self._decoders:
                    bar.update()
                    frames = self._decoders[record.topic].feed(record)
                else:
                    copies.append(record)
                    frames = [None] * (len(copies) >= _MAX_COPIES)
                for frame in frames:
                    yield Step(copies, frame)
                    copies = []
        yield Step(copies, None)
        yield from (Step([], frame) for decoder in self._decoders.values() for frame in decoder.finish())

    def _write(self, writer: BagWriter, step: Step, result: Segmentation | None) -> None:
        for record in step.copies:
            try:
                data = record.cdr()
            except InformerError as error:
                log.warning("%s: %s, so it is left out.", self._bag.path, error)
                continue
            for topic in self._destinations[record.topic]:
                writer.write(topic, record.type, record.log_time, data, latched=topic.endswith("/tf_static"))
        if step.frame is None or result is None:
            return
        frame, namespace = step.frame, self._namespaces[step.frame.topic]
        if "label_info" in self._outputs and not self._written[frame.topic]:
            names = [
                types.make(types.VISION_CLASS, class_id=item.id, class_name=item.name)
                for item in self._segmenter.classes
            ]
            info = types.make(types.LABEL_INFO, header=frame.header, class_map=names, threshold=0.0)
            writer.write(f"{namespace}/label_info", types.LABEL_INFO, frame.log_time, info, latched=True)
        for output in self._outputs:
            if output in _RAW_OUTPUTS:
                message = _image_message(frame.header, self._painter.render(output, frame.image, *result))
                writer.write(f"{namespace}/{output}", types.IMAGE, frame.log_time, message)
            elif output == "overlay/compressed":
                message = _jpeg_message(frame, self._painter.overlay(frame.image, result.labels))
                writer.write(f"{namespace}/{output}", types.COMPRESSED_IMAGE, frame.log_time, message)
        self._written[frame.topic] += 1


def _image_message(header: Any, pixels: Pixels) -> Any:
    return types.make(types.IMAGE, header=header, data=pixels.ravel(), **raw_fields(pixels))


def _jpeg_message(frame: BagFrame, overlay: Pixels) -> Any:
    for quality in _JPEG_QUALITIES:
        jpeg = encode_jpeg(overlay, quality)
        if frame.jpeg_bytes is None or len(jpeg) <= _OVERLAY_BUDGET * frame.jpeg_bytes:
            break
    return types.make(
        types.COMPRESSED_IMAGE, header=frame.header, format=JPEG_FORMAT, data=np.frombuffer(jpeg, np.uint8)
    )
