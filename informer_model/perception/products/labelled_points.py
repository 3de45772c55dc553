"""`points`: a lidar's cloud, with a label, a confidence and the class's colour for each point."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from informer_model.media.clouds import CLOUD_TYPE
from informer_model.perception.lidar import LabelledScan
from informer_model.perception.outlet import Output, header_fields
from informer_model.perception.product import Demand, Product, Setup

_UNLABELLED_RGB = 0x606060


class LabelledPoints(Product):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._outputs = {lidar: Output("points", f"{lidar.namespace}/points", CLOUD_TYPE) for lidar in setup.lidars}
        self.outputs = list(self._outputs.values())

    def add_demand(self, demand: Demand) -> None:
        if wanted := {lidar for lidar, output in self._outputs.items() if self.outlet.wants(output)}:
            demand.scanned |= wanted
            demand.placed |= set(self.setup.cameras)
            demand.odometry = True

    def on_scan(self, scan: LabelledScan, now: int) -> None:
        source = scan.source
        if not self.outlet.wants(self._outputs[source.lidar]):
            return
        palette = np.full(256, _UNLABELLED_RGB, np.uint32)
        for item in scan.classes:
            red, green, blue = item.color
            palette[item.id] = red << 16 | green << 8 | blue
        # PCL and RViz read a colour's bytes from a float.
        added: dict[str, NDArray[np.generic]] = {
            "rgb": palette.take(scan.labels).view(np.float32),
            "label": scan.labels,
            "confidence": scan.confidence,
        }
        fields = {"header": header_fields(source.stamp, source.frame_id), **source.cloud.with_fields(added)}
        self.outlet.send(self._outputs[source.lidar], fields, source.received)
