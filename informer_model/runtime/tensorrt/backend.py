"""Find, build and check engines."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from informer_model.core.errors import BackendError
from informer_model.core.pixels import Pixels, resize_image
from informer_model.core.sizes import Size, format_size
from informer_model.media import street
from informer_model.runtime import cache
from informer_model.runtime.backend import Runner
from informer_model.runtime.cpu.backend import CpuBackend
from informer_model.runtime.half import to_half
from informer_model.runtime.source import ModelSource
from informer_model.runtime.tensorrt import store
from informer_model.runtime.tensorrt.builder import build_plan
from informer_model.runtime.tensorrt.device import gpu
from informer_model.runtime.tensorrt.engine import EngineRunner
from informer_model.runtime.tensorrt.library import trt

log = logging.getLogger(__name__)


class TensorRTBackend:
    device = "cuda"

    def __init__(self, source: ModelSource, precision: str) -> None:
        if precision == "fp32" and source.stored_half:
            raise BackendError(f"{source.path} was exported in FP16. Export it with --precision fp32.")
        self._source = source
        self.precision = "fp32" if precision == "fp32" else "fp16"

    def engine_name(self, size: Size) -> str:
        return store.engine_name(self._source.fingerprint, size, self.precision, gpu().name, trt.__version__)

    def prepare(self, size: Size) -> Runner:
        def build_in_child(path: Path) -> None:
            log.info(
                "Building an engine at %s, which takes minutes. `informer build-engine` shows progress.",
                format_size(size),
            )
            arguments = {**self._source.identity, "size": size, "precision": self.precision, "out": str(path)}
            self._source.children.call(f"{__name__}:build_to_cache", arguments)

        return cache.fetch(self.engine_name(size), build_in_child, load_engine)

    def build(self, size: Size, frames: Sequence[Pixels], path: Path) -> None:
        """Build an engine, compare it with the FP32 graph on the CPU, and only then write it."""
        graph = self._source.graph(size)
        timings = cache.folder() / store.file_name(gpu().name, f"trt{trt.__version__}.timings")
        timings.parent.mkdir(parents=True, exist_ok=True)
        with gpu().current():
            plan = build_plan(to_half(graph) if self.precision == "fp16" else graph, timings, gpu().stream.handle)
        self.check(EngineRunner(plan), size, frames)
        store.write_plan(path, plan)

    def check(self, engine: Runner, size: Size, frames: Sequence[Pixels]) -> None:
        reference = CpuBackend(self._source, "fp32").prepare(size)
        resized = [resize_image(frame, size) for frame in frames]
        agreement = store.check_agreement(engine, reference, resized, self.precision)
        log.info("The engine agrees with the reference on %.2f%% of pixels.", 100 * agreement)


def load_engine(path: Path) -> EngineRunner:
    return EngineRunner(store.read_plan(path))


def build_to_cache(model: str, fingerprint: str, size: list[int], precision: str, out: str) -> None:
    """The job of a child process."""
    frames = list(street.drive())[:: street.FRAMES // 6]
    TensorRTBackend(ModelSource.reopen(model, fingerprint), precision).build(Size(*size), frames, Path(out))
