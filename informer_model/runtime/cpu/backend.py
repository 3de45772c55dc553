"""Compile the graph for this CPU, and run it on all cores."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import onnx

from informer_model.core.errors import BackendError, reason
from informer_model.core.pixels import Pixels
from informer_model.core.sizes import Size
from informer_model.runtime import onnx_graph
from informer_model.runtime.backend import Runner
from informer_model.runtime.cpu.library import ConversionExtension, ov
from informer_model.runtime.cpu.sampling import translate
from informer_model.runtime.source import ModelSource


def cpu_has_bf16() -> bool:
    return "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def compile_graph(graph: onnx.ModelProto, precision: str, **options: Any) -> Any:
    core = ov.Core()
    for node in onnx_graph.plugin_nodes(graph):
        node.domain = ""  # An extension is found in the default domain alone.
    core.add_extension(ConversionExtension(onnx_graph.PLUGIN_NAME, partial(translate, bf16=precision == "bf16")))
    model = core.read_model(graph.SerializeToString())
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
        "ENABLE_CPU_PINNING": False,  # Pinned threads wait for a core that the camera driver holds.
    }
    return core.compile_model(model, "CPU", settings | options)


class CpuBackend:
    device = "cpu"

    def __init__(self, source: ModelSource, precision: str) -> None:
        self._source = source
        self.precision = "bf16" if precision != "fp32" and cpu_has_bf16() else "fp32"

    def prepare(self, size: Size) -> Runner:
        graph = self._source.graph(size)
        try:
            # Compiling and inferring both call back into Python. On the main thread, OpenVINO would catch
            # Ctrl-C there and report it as an error of its own.
            with ThreadPoolExecutor(1) as aside:
                request = aside.submit(compile_graph, graph, self.precision).result().create_infer_request()
        except RuntimeError as error:
            raise BackendError(
                f"OpenVINO cannot compile {self._source.path} ({reason(error)}). Export it again."
            ) from None

        def run(frame: Pixels) -> tuple[Pixels, Pixels]:
            request.start_async([frame[None]])
            request.wait()
            labels, confidence = (request.get_tensor(name).data[0] for name in onnx_graph.OUTPUTS)
            return labels, confidence

        return run
