"""The Segmenter turns a frame into labels, for the node, the command line, evaluation and benchmarks alike."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from informer_model.core.classes import IGNORE, LabelClass, plain_name
from informer_model.core.errors import InformerError
from informer_model.core.model_info import ModelInfo
from informer_model.core.pixels import Pixels, check_pixel_count, resize_frame, size_of, turn
from informer_model.core.sizes import Size, SizeRequest, parse_size
from informer_model.runtime.backend import check_setting
from informer_model.runtime.choice import candidates
from informer_model.runtime.enlarging import at_size
from informer_model.runtime.outputs import CONFIDENCE, LABELS, Outputs
from informer_model.runtime.runners import Runners
from informer_model.runtime.source import ModelSource


class Segmentation(NamedTuple):
    labels: Pixels  # class ids
    confidence: Pixels  # 0 to 255


def _confidence_table(info: ModelInfo) -> Pixels:
    """[label, raw confidence]: the confidence that is published."""
    table = np.tile(info.calibration.table() if info.calibration else np.arange(256, dtype=np.uint8), (256, 1))
    if info.calibration and info.calibration.road:
        table[[item.id for item in info.classes if plain_name(item.name) == "road"]] = info.calibration.road.table()
    table[IGNORE] = 0
    return table


class Segmenter:
    """Call it on an RGB uint8 array. Calls from several threads take turns at the model."""

    def __init__(self, source: ModelSource, backends: list[str], size: Size | int | None, precision: str) -> None:
        self.source = source
        self._size = size
        self._confidence_table = _confidence_table(source.info)
        usual_size = self.input_size(source.info.size)
        self._runners = Runners(source, backends, precision)
        # An engine takes minutes to build, so it waits for the camera's shape unless there is only one size.
        if not self._runners.backend.slow_to_prepare or source.exported or isinstance(size, Size):
            self._runners.prepare(usual_size)

    @classmethod
    def load(
        cls, model: str | Path = "starter", backend: str = "auto", size: SizeRequest = None, precision: str = "auto"
    ) -> Segmenter:
        check_setting("backend", backend)
        check_setting("precision", precision)
        request, source = parse_size(size), ModelSource(model)
        return cls(source, candidates(backend, source, precision), request, precision)

    @property
    def classes(self) -> list[LabelClass]:
        return self.source.info.classes

    @property
    def backend(self) -> str:
        """The back end in use, never `auto`."""
        return self._runners.backend_name

    @property
    def precision(self) -> str:
        """The type that the model computes in, such as `fp32` or `bf16`."""
        return self._runners.backend.precision

    @property
    def device(self) -> str:
        """`cpu` or `cuda`."""
        return self._runners.backend.device

    @property
    def model_seconds(self) -> float:
        """The time that all calls so far have spent in the model itself."""
        return self._runners.busy_seconds

    def input_size(self, frame: tuple[int, int]) -> Size:
        """The size that an upright frame of this (width, height) is resized to."""
        check_pixel_count(*frame)
        return self.source.input_size(Size(*frame), self._size)

    def is_prepared(self, frame_size: tuple[int, int]) -> bool:
        """Whether an upright frame of this (width, height) needs no export or build first. Never blocks."""
        return self._runners.is_prepared(self.input_size(frame_size))

    def prepare(self, frame_size: tuple[int, int]) -> None:
        """Get ready for upright frames of this (width, height), which may take minutes.

        Other threads' calls at prepared sizes go on meanwhile. An InformerError concerns this size alone.
        """
        self._runners.prepare(self.input_size(frame_size))

    def close(self) -> None:
        """End any export or build that is under way, from any thread. Nothing can be prepared afterwards."""
        self.source.children.close()

    def __call__(self, image: Pixels, quarter_turns: int = 0) -> Segmentation:
        """The two outputs that every model has."""
        outputs = self.outputs(image, quarter_turns, (LABELS, CONFIDENCE))
        return Segmentation(outputs[LABELS], outputs[CONFIDENCE])

    def outputs(self, image: Pixels, quarter_turns: int = 0, names: Collection[str] | None = None) -> Outputs:
        """The model sees the frame turned clockwise by `quarter_turns`. Each output lines up with `image`."""
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
            given = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
            raise InformerError(f"A frame must be an RGB uint8 array of shape (height, width, 3), not {given}.")
        if not isinstance(quarter_turns, (int, np.integer)):
            raise InformerError(f"quarter_turns must be a whole number, not {quarter_turns!r}.")
        frame = size_of(image)
        size = self.input_size(frame.turned(quarter_turns))
        # The frame is turned at the network's size, where that is cheap.
        upright = turn(resize_frame(image, size.turned(quarter_turns)), quarter_turns)
        outputs = self._runners.run(upright)
        raw_confidence = outputs[CONFIDENCE]
        outputs[CONFIDENCE] = self._confidence_table.take(outputs[LABELS].astype(np.uint16) << 8 | raw_confidence)
        outputs = at_size(outputs, raw_confidence, frame.turned(quarter_turns), names or outputs)
        return {name: turn(values, -quarter_turns) for name, values in outputs.items()}
