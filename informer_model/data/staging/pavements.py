"""Sidewalks of asphalt. Most labelled ones are paved, so a model learns the slabs and overlooks the kerb."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.data.staging.canvas import Canvas, blur

_MIN_SHARE = 0.015  # of the crop, for each of the two
_KERB_METRES = (0.08, 0.2)
_GUTTER_METRES = 0.15
_MIN_ROAD_PIXELS = 12  # in a row
_PAINT = 1.2  # times the road's level in that row


def asphalt_the_sidewalk(
    canvas: Canvas, road: NDArray[np.bool_], sidewalk: NDArray[np.bool_], rng: np.random.Generator
) -> None:
    """Fill each of its rows with that row's road, mirrored, since a drawn texture would give it away."""
    if min(road.mean(), sidewalk.mean()) < _MIN_SHARE:
        return
    scale = canvas.row_scales()
    beyond_kerb = sidewalk & (_depth(~road) > 1.5 + rng.uniform(*_KERB_METRES) * scale)
    open_road = road & (_depth(road) > 1 + _GUTTER_METRES * scale)
    beyond_kerb[open_road.sum(1) < _MIN_ROAD_PIXELS] = False

    layer, width = canvas.image.copy(), canvas.size.width
    for row in np.flatnonzero(beyond_kerb.any(1)):
        columns = np.flatnonzero(open_road[row])
        asphalt = canvas.image[row, columns]
        usual = np.median(asphalt, 0)
        asphalt[asphalt.sum(1) > _PAINT * usual.sum()] = usual
        margins = (columns[0], width - columns[0] - len(columns))
        layer[row] = np.pad(asphalt, (margins, (0, 0)), "symmetric")
    canvas.blend(layer * np.float32(rng.uniform(0.85, 1.2)), blur(beyond_kerb.astype(np.float32), 0.8) * beyond_kerb)


def _depth(region: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Each pixel's distance from the nearest one outside the region."""
    return np.asarray(cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3), np.float32)
