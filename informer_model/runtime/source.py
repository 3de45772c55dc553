"""A model as the back ends see it: a folder or an exported file, and its graph at each size."""

from __future__ import annotations

import hashlib
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from informer_model.core.errors import InformerError
from informer_model.core.files import sha256
from informer_model.core.model_info import ModelInfo, locate, read_info
from informer_model.core.sizes import Size, format_size, network_size
from informer_model.runtime import cache
from informer_model.runtime.child import run_child

if TYPE_CHECKING:  # Imported where a graph is read: the torch back end must work without onnx.
    import onnx

log = logging.getLogger(__name__)
# Raise this when the export changes, so that cached graphs and engines are made again.
GRAPH_VERSION = 1


class ModelSource:
    def __init__(self, model: str | Path) -> None:
        self.path = locate(model).resolve()
        self.exported = self.path.is_file()
        self.info: ModelInfo
        self.stored_half = False
        if self.exported:
            from informer_model.runtime import onnx_graph

            graph = onnx_graph.read(self.path)
            self.info, self.stored_half = onnx_graph.info_of(graph, self.path), onnx_graph.is_half(graph)
        else:
            self.info = read_info(self.path)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 over everything that decides the labels."""
        if self.exported:
            return sha256(self.path)
        weights = [*self.path.glob("weights.safetensors"), *sorted(self.path.glob("backbone/*.*"))]
        record = self.info.model_dump_json(include={"architecture", "classes", "hub_backbone"})
        return hashlib.sha256((record + sha256(*weights)).encode()).hexdigest()

    def input_size(self, frame: Size, request: Size | int | None) -> Size:
        multiple = self.info.architecture.backbone.multiple
        if not self.exported:
            return network_size(frame, request, self.info.size, multiple)
        if network_size(self.info.size, request, self.info.size, multiple) != self.info.size:
            raise InformerError(
                f"{self.path} has the one size {format_size(self.info.size)}. Drop `size`, or export it again."
            )
        return self.info.size

    def graph(self, size: Size) -> onnx.ModelProto:
        """The graph with deformable attention as plugin nodes, from the cache if this is a folder."""
        from informer_model.runtime import onnx_graph

        if self.exported:
            return onnx_graph.with_plugin(onnx_graph.read(self.path))

        def export(path: Path) -> None:
            log.info("Exporting the model at %s. Later starts take it from the cache.", format_size(size))
            # In another process, so that torch's memory is returned and a node never imports it.
            run_child("export", f"--model={self.path}", f"--size={format_size(size)}", "--plugin", f"--out={path}")

        name = f"{self.fingerprint[:24]}-{format_size(size)}-v{GRAPH_VERSION}.onnx"
        return cache.fetch(name, export, onnx_graph.read)
