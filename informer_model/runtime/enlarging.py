"""A network's outputs at a frame's size, with smooth edges between the labels.

Copying each pixel to a block gives stairs. But the confidence on both sides of an edge tells where between the two
pixels the classes' scores cross, so the edge is moved there. Every output is moved alike, and no new value appears.
"""

from __future__ import annotations

import math
from collections.abc import Collection

import cv2
import numpy as np

from informer_model.core.pixels import Pixels, resize_image, resize_labels, size_of, source_rows
from informer_model.core.sizes import Size
from informer_model.runtime.outputs import LABELS, Outputs

_TIE = 127  # the confidence of each of two classes where their scores cross
# Where a third class takes a share too, the two say little about the edge. This keeps it near the middle then.
_LEAST_LEAD = 3


def at_size(outputs: Outputs, raw_confidence: Pixels, size: Size, names: Collection[str]) -> Outputs:
    """The outputs in `names`. `raw_confidence` is the network's own, before any calibration."""
    own = size_of(raw_confidence)
    if size == own or size.width < own.width or size.height < own.height:
        return {name: resize_labels(outputs[name], size) for name in names}
    # Copying whole rows is several times as fast as picking pixels, so the columns become rows first.
    columns = _transposed({name: outputs[name] for name in {*names, LABELS}})
    wide = _transposed(_stretch(columns, raw_confidence.T, size.width, columns))
    return _stretch(wide, resize_image(raw_confidence, Size(size.width, own.height)), size.height, names)


def _transposed(maps: Outputs) -> Outputs:
    return {name: np.asarray(cv2.transpose(values), np.uint8) for name, values in maps.items()}


def _stretch(maps: Outputs, raw_confidence: Pixels, count: int, names: Collection[str]) -> Outputs:
    """Give the named maps `count` rows."""
    height, width = maps[LABELS].shape
    labels, confidence, scale = maps[LABELS].ravel(), raw_confidence.ravel(), count / height
    above = np.flatnonzero(labels[:-width] != labels[width:])  # the pixel above each edge
    lead_above, lead_below = (
        np.maximum(confidence[side].astype(np.float32) - _TIE, _LEAST_LEAD) for side in (above, above + width)
    )
    row, column = np.divmod(above, width)
    copied = source_rows(height, count)
    # The first new row below the edge: as blocks have it, and where the scores cross.
    block_edge = np.searchsorted(copied, np.arange(1, height))[row]
    smooth_edge = np.round((row + 0.5 + lead_above / (lead_above + lead_below)) * scale).astype(np.intp)
    # Each pixel keeps the row at its centre, so that nothing thin is lost.
    centres = ((np.arange(height) + 0.5) * scale).astype(np.intp)
    shift = smooth_edge.clip(centres[row] + 1, centres[row + 1]) - block_edge

    stretched = {name: maps[name].take(copied, axis=0) for name in names}
    first = np.minimum(block_edge, block_edge + shift) * width + column
    source = np.where(shift > 0, above, above + width)
    for offset in range(math.ceil(scale)):
        moved = np.flatnonzero(np.abs(shift) > offset)
        first, source, shift = first[moved], source[moved], shift[moved]
        for name, values in stretched.items():
            values.put(first + offset * width, maps[name].take(source))
    return stretched
