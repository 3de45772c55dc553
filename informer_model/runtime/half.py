"""An FP32 graph in FP16, with the casts written out: TensorRT 11 chooses no types by itself. Needs no torch."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from informer_model.core.errors import BackendError
from informer_model.runtime import onnx_graph

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
_NORMS = ("LayerNormalization", "InstanceNormalization")


def to_half(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Convert a graph with plugin nodes, in place. Norms stay in FP32, as do positions inside the plugin."""
    if onnx_graph.precision_of(graph) == "half":
        return graph
    types = _types(graph)
    weights = {item.name: item for item in graph.graph.initializer}
    constants = {*weights, ""}
    nodes: list[onnx.NodeProto] = []
    converted: dict[tuple[str, int], str] = {}

    def as_type(name: str, wanted: int) -> str:
        if types.get(name) not in (FLOAT, HALF) or types[name] == wanted:
            return name
        if (name, wanted) not in converted:
            converted[name, wanted] = new = f"{name}_{'fp16' if wanted == HALF else 'fp32'}"
            if name in weights:
                graph.graph.initializer.append(_half_weight(weights[name], new))
            else:
                nodes.append(helper.make_node("Cast", [name], [new], new, to=wanted))
        return converted[name, wanted]

    for node in graph.graph.node:
        if node.op_type == "Shape" or all(name in constants for name in node.input):
            constants.update(node.output)  # The builder folds these; FP32 keeps them exact.
            nodes.append(node)
            continue
        # uint8 can be cast to and from FP32 alone.
        touches_bytes = any(types.get(name) == TensorProto.UINT8 for name in (*node.input, *node.output))
        wanted = FLOAT if node.op_type in _NORMS or touches_bytes else HALF
        data_inputs = 1 if node.op_type == "Resize" else len(node.input)  # its scales are always FP32
        node.input[:data_inputs] = [as_type(name, wanted) for name in node.input[:data_inputs]]
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == FLOAT:
                attribute.i = wanted
        types |= {name: wanted for name in node.output if types.get(name) == FLOAT}
        nodes.append(node)

    onnx_graph.replace_nodes(graph, nodes)
    used = {name for node in graph.graph.node for name in node.input}
    for index in reversed(range(len(graph.graph.initializer))):
        if graph.graph.initializer[index].name not in used:
            del graph.graph.initializer[index]
    graph.graph.ClearField("value_info")
    onnx_graph.annotate(graph, onnx_graph.PRECISION_KEY, "half")
    return graph


def _types(graph: onnx.ModelProto) -> dict[str, int]:
    for node in onnx_graph.plugin_nodes(graph):  # Inference stops at a node that it does not know.
        if all(item.name != node.output[0] for item in graph.graph.value_info):
            graph.graph.value_info.append(helper.make_tensor_value_info(node.output[0], FLOAT, [None] * 3))
    inferred = onnx.shape_inference.infer_shapes(graph).graph
    values = (*inferred.input, *inferred.value_info, *inferred.output)
    types = {item.name: item.type.tensor_type.elem_type for item in values}
    return types | {item.name: item.data_type for item in graph.graph.initializer}


def _half_weight(weight: onnx.TensorProto, name: str) -> onnx.TensorProto:
    values = numpy_helper.to_array(weight)
    if np.abs(values).max(initial=0) > np.finfo(np.float16).max:
        raise BackendError(f"The weight {weight.name} is too large for FP16. Use precision fp32.")
    return numpy_helper.from_array(values.astype(np.float16), name)
