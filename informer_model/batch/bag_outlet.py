"""The pipeline's end for a written bag."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from informer_model.media.bags.types import typestore
from informer_model.media.bags.writer import BagWriter
from informer_model.perception.outlet import Fields, Output


def bag_message(kind: str, fields: Fields) -> Any:
    store, values = typestore(), {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        value = fields[name]
        if node == Nodetype.NAME:
            value = bag_message(detail, value)
        elif isinstance(value, np.ndarray):
            value = value.ravel()
        elif isinstance(value, list):
            (_, item_kind), _ = detail
            value = [bag_message(item_kind, item) for item in value]
        values[name] = value
    return store.types[kind](**values)


class BagOutlet:
    writer: BagWriter

    def __init__(self, outputs: Collection[str]) -> None:
        self._outputs = outputs
        self.time = 0  # The recorder's clock stands in for the node's.

    def wants(self, output: Output) -> bool:
        return output.name in self._outputs

    def send(self, output: Output, fields: Fields, received: int) -> None:
        if self.wants(output):
            self.writer.write(output.topic, output.type, received, bag_message(output.type, fields), output.latched)

    def clock(self) -> int:
        return self.time
