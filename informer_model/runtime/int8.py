"""A graph whose backbone runs in INT8, as QuantizeLinear and DequantizeLinear nodes. Needs no torch.

The head stays in floating point: it is the smaller part, and its thresholds and sampling positions are delicate.
"""

from __future__ import annotations

import logging
import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from informer_model.core.errors import InformerError
from informer_model.core.pixels import Pixels
from informer_model.core.sizes import Size
from informer_model.runtime import onnx_graph
from informer_model.runtime.backend import Runner
from informer_model.runtime.cpu.backend import compile_runner, fastest_float
from informer_model.runtime.outputs import LABELS
from informer_model.runtime.samples import varied_frames
from informer_model.runtime.source import ModelSource

log = logging.getLogger(__name__)
FRAMES = 24
MIN_AGREEMENT = 0.97
_DRAWN_FRAMES = 12
_CHECK_EVERY = 4  # Every fourth frame is held out of the calibration, for the check.
_BACKBONE = "/network/backbone/"


def to_int8(
    graph: onnx.ModelProto, size: Size, frames: Sequence[Pixels] | None = None, for_tensorrt: bool = False
) -> onnx.ModelProto:
    """Quantize an FP32 graph with plugin nodes on frames of its size. Raise if too many labels change."""
    frames = frames or varied_frames(size, _DRAWN_FRAMES)
    checked = frames[::_CHECK_EVERY]
    calibration = [frame for index, frame in enumerate(frames) if index % _CHECK_EVERY] or frames
    backbone = _quantize(_backbone_of(graph), calibration)
    if for_tensorrt:
        _make_signed(backbone.graph)
    quantized = _with_backbone(graph, backbone.graph)
    onnx_graph.annotate(quantized, onnx_graph.PRECISION_KEY, "int8")
    _check(quantized, graph, checked)
    return quantized


def _graph_for_cpu(source: ModelSource, size: Size) -> onnx.ModelProto:
    """Return the INT8 graph. A model that is not in INT8 yet is calibrated on the drawn drive."""
    if source.stored_precision == "int8":
        return source.graph(size)
    if source.stored_precision == "half":
        raise InformerError(f"{source.path} was exported in FP16. Export the model with --precision int8.")
    action = "Calibrating INT8 on drawn frames (`informer export --frames` takes your own)"
    return source.cached_graph(size, "-int8", action, f"{__name__}:quantize_to_cache")


class Int8Backend:
    """The cpu back end, where INT8 was asked for or the file holds it."""

    precision, device, slow_to_prepare = "int8", "cpu", False

    def __init__(self, source: ModelSource, precision: str) -> None:
        self._source, self._float = source, "fp32" if precision == "fp32" else fastest_float()

    def prepare(self, size: Size) -> Runner:
        return compile_runner(_graph_for_cpu(self._source, size), self._float)


def quantize_to_cache(model: str, fingerprint: str, size: list[int], out: str) -> None:
    """Quantize a model for the cache. This runs in a child process."""
    graph = ModelSource.reopen(model, fingerprint).graph(Size(*size))
    Path(out).write_bytes(to_int8(graph, Size(*size)).SerializeToString())


def _import_nncf() -> ModuleType:
    """Import NNCF with telemetry off. `cpu.library` has already disabled the part that it shares with OpenVINO."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import nncf
        import onnxruntime  # noqa: F401  NNCF runs the graph with it.
    except ImportError as error:
        raise InformerError(f"INT8 needs NNCF and onnxruntime ({error}). Install the extra `int8`.") from None
    logging.getLogger("nncf").setLevel(logging.ERROR)  # Its own call would also mute handlers that others share.
    return nncf


def _backbone_of(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Extract the part of the graph from the frame to the feature maps that the head takes."""
    nodes = graph.graph.node
    made = {name for node in nodes if node.name.startswith(_BACKBONE) for name in node.output}
    made -= {node.output[0] for node in nodes if node.op_type == "Constant"}
    taken = sorted({name for node in nodes if not node.name.startswith(_BACKBONE) for name in node.input} & made)
    backbone = onnx.ModelProto(ir_version=graph.ir_version, opset_import=[helper.make_opsetid("", onnx_graph.OPSET)])
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in taken]
    backbone.graph.CopyFrom(_needed_part(nodes, graph.graph.initializer, graph.graph.input, outputs))
    for node in backbone.graph.node:
        if node.op_type == "Cast" and node.output[0] in taken:  # It changes nothing, and NNCF would remove the output.
            node.op_type = "Identity"
            node.ClearField("attribute")
    return backbone


def _with_backbone(graph: onnx.ModelProto, backbone: onnx.GraphProto) -> onnx.ModelProto:
    made = {name for node in backbone.node for name in node.output}
    nodes = [*backbone.node, *(node for node in graph.graph.node if made.isdisjoint(node.output))]
    weights = {item.name: item for item in (*graph.graph.initializer, *backbone.initializer)}
    joined = onnx.ModelProto(
        ir_version=graph.ir_version, opset_import=graph.opset_import, metadata_props=graph.metadata_props
    )
    joined.graph.CopyFrom(_needed_part(nodes, list(weights.values()), graph.graph.input, graph.graph.output))
    return joined


def _needed_part(
    nodes: Sequence[onnx.NodeProto],
    weights: Sequence[TensorProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
) -> onnx.GraphProto:
    """ONNX's own extractor needs every shape, and shape inference stops at a plugin node."""
    needed, kept = {item.name for item in outputs}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            kept.append(node)
            needed.update(node.input)
    return helper.make_graph(kept[::-1], "informer", inputs, outputs, [item for item in weights if item.name in needed])


def _quantize(backbone: onnx.ModelProto, frames: Sequence[Pixels]) -> onnx.ModelProto:
    nncf = _import_nncf()
    nodes, weights = backbone.graph.node, {item.name for item in backbone.graph.initializer}
    linear = {node.name for node in nodes if node.op_type == "MatMul" and node.input[1] in weights}
    if linear:
        # In a transformer, quantize only the linear layers. SmoothQuant moves input outliers into the weights.
        chosen = linear - _before_merging(nodes)
        model_type, left_out = nncf.ModelType.TRANSFORMER, [node.name for node in nodes if node.name not in chosen]
    else:
        model_type, left_out = None, [node.name for node in nodes if not node.name.startswith(_BACKBONE)]
    return nncf.quantize(
        backbone,
        nncf.Dataset([{onnx_graph.INPUT: frame[None]} for frame in frames]),
        preset=nncf.QuantizationPreset.PERFORMANCE,  # symmetric, as TensorRT requires
        subset_size=len(frames),
        model_type=model_type,
        ignored_scope=nncf.IgnoredScope(names=left_out, validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.DISABLE,
            disable_bias_correction=bool(linear),
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=0.5),
        ),
    )


def _before_merging(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """The nodes that decide which tokens merge. Rounding there merges others, and changes whole regions by night."""
    choices = [onnx.ValueInfoProto(name=node.input[0]) for node in nodes if node.op_type == "TopK"]
    return {node.name for node in _needed_part(nodes, [], [], choices).node}


def _make_signed(graph: onnx.GraphProto) -> None:
    """NNCF takes uint8 after a ReLU, and TensorRT has int8 alone. The range stays, in steps twice as large."""
    weights = {item.name: item for item in graph.initializer}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and weights[node.input[2]].data_type == TensorProto.UINT8:
            scale, zero = (weights[name] for name in node.input[1:])
            scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(255 / 127), scale.name))
            zero.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(zero).astype(np.int8), zero.name))


def _check(quantized: onnx.ModelProto, original: onnx.ModelProto, frames: Sequence[Pixels]) -> None:
    """Compare labels and speed with what `precision: auto` would run on this CPU."""
    usual = fastest_float()
    runners = [compile_runner(graph, usual) for graph in (quantized, original)]
    agreement = float(np.mean([runners[0](frame)[LABELS] == runners[1](frame)[LABELS] for frame in frames]))
    if agreement < MIN_AGREEMENT:
        raise InformerError(
            f"In INT8 the labels agree with the model's own on {agreement:.1%} of pixels, under {MIN_AGREEMENT:.0%}. "
            "Calibrate on your own drive with `informer export --precision int8 --frames`, or use precision auto."
        )
    speedup = statistics.median(_seconds(runners[1], frames[0]) / _seconds(runners[0], frames[0]) for _ in range(5))
    log.info("INT8 keeps %.1f%% of the labels, at %.2f times the rate of %s here.", 100 * agreement, speedup, usual)
    if speedup <= 1:
        log.warning("On this CPU, INT8 is no faster than %s. Use precision auto on it.", usual)


def _seconds(runner: Runner, frame: Pixels) -> float:
    start = time.perf_counter()
    runner(frame)
    return time.perf_counter() - start
