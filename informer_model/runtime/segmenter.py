"""The one way from a frame to labels, for the node, the command line, evaluation and benchmarks."""

from __future__ import annotations

import importlib
import logging
import threading
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from informer_model.core.classes import LabelClass
from informer_model.core.errors import BackendError, InformerError
from informer_model.core.pixels import Pixels, check_pixel_count, resize_image, resize_labels, size_of
from informer_model.core.sizes import Size, SizeRequest, parse_size
from informer_model.runtime.backend import Backend, Runner, check_setting, has_gpu
from informer_model.runtime.source import ModelSource

log = logging.getLogger(__name__)
_BACKENDS = {
    "tensorrt": ("informer_model.runtime.tensorrt.backend", "TensorRTBackend"),
    "torch": ("informer_model.runtime.torch_backend", "TorchBackend"),
    "cpu": ("informer_model.runtime.cpu.backend", "CpuBackend"),
}
_SIZES_KEPT = 4


class Segmentation(NamedTuple):
    labels: Pixels  # class ids
    confidence: Pixels  # 0 to 255


class Segmenter:
    """Call it on an RGB uint8 array. Calls from several threads take turns."""

    def __init__(self, source: ModelSource, candidates: list[str], size: Size | int | None, precision: str) -> None:
        self.source = source
        self._candidates, self._size, self._precision = candidates, size, precision
        self._backend: Backend | None = None
        self._runners: OrderedDict[Size, Runner] = OrderedDict()
        self._lock = threading.Lock()
        self._runner(self.input_size(source.info.size))

    @classmethod
    def load(
        cls, model: str | Path = "starter", backend: str = "auto", size: SizeRequest = None, precision: str = "auto"
    ) -> Segmenter:
        check_setting("backend", backend)
        check_setting("precision", precision)
        request, source = parse_size(size), ModelSource(model)
        candidates = [backend]
        if backend == "auto":
            fastest_first = ["tensorrt", "torch", "cpu"] if has_gpu() else ["cpu", "torch"]
            candidates = [name for name in fastest_first if name != "torch" or not source.exported]
        return cls(source, candidates, request, precision)

    @property
    def classes(self) -> list[LabelClass]:
        return self.source.info.classes

    @property
    def backend(self) -> str:
        """The back end in use, never `auto`."""
        return self._candidates[0]

    @property
    def precision(self) -> str:
        """`fp32`, `fp16` or `bf16`."""
        return self._backend.precision if self._backend else self._precision

    @property
    def device(self) -> str:
        """`cpu` or `cuda`."""
        return self._backend.device if self._backend else "cpu"

    def input_size(self, frame: tuple[int, int]) -> Size:
        """The size that a frame is resized to."""
        return self.source.input_size(Size(*frame), self._size)

    def __call__(self, image: Pixels) -> Segmentation:
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
            given = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
            raise InformerError(f"A frame must be an RGB uint8 array of shape (height, width, 3), not {given}.")
        frame = size_of(image)
        check_pixel_count(*frame)
        size = self.input_size(frame)
        resized = resize_image(np.ascontiguousarray(image), size)
        with self._lock:
            labels, confidence = self._runner(size)(resized)
            # Resizing copies, so the results outlive the back end's buffers.
            return Segmentation(resize_labels(labels, frame), resize_labels(confidence, frame))

    def _runner(self, size: Size) -> Runner:
        while size not in self._runners:
            try:
                self._backend = self._backend or self._open_backend()
                self._runners[size] = self._backend.prepare(size)
            except BackendError as error:
                if len(self._candidates) == 1:
                    raise
                log.warning("Taking the %s back end instead of %s: %s", self._candidates[1], self.backend, error)
                self._candidates, self._backend = self._candidates[1:], None
                self._runners.clear()
        self._runners.move_to_end(size)
        if len(self._runners) > _SIZES_KEPT:
            self._runners.popitem(last=False)
        return self._runners[size]

    def _open_backend(self) -> Backend:
        if self.backend == "tensorrt" and not has_gpu():
            raise BackendError("The tensorrt back end needs an NVIDIA GPU and its driver. Use the backend auto or cpu.")
        module, name = _BACKENDS[self.backend]
        try:
            backend: Backend = getattr(importlib.import_module(module), name)(self.source, self._precision)
        except ImportError as error:
            raise BackendError(f"The {self.backend} back end lacks a package ({error}). Install it.") from None
        if backend.device == "cpu" and self._candidates[:2] == ["torch", "cpu"]:
            raise BackendError("This build of torch cannot use the GPU. Install one with CUDA.")
        if self._precision == "half" and backend.precision == "fp32":
            log.warning("This CPU has no bf16, so it runs in FP32.")
        return backend
