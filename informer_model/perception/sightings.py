"""What one frame, or one labelled scan, says about the cells of a square in the fixed frame."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import IGNORE
from informer_model.perception.camera import Placement
from informer_model.perception.frames import Result
from informer_model.perception.ground import FREE, LETHAL, UNKNOWN, Costs, ground_pixels
from informer_model.perception.lens import Floats, Indices
from informer_model.perception.lidar import LabelledScan
from informer_model.perception.settings import NodeSettings
from informer_model.perception.transforms import Matrix, apply

_HALF_WEIGHT_METRES = 6.0
_DEPTH_METRES = 2.0  # A thing is taken to be this deep. The ground behind that is hidden, and so unknown.
_CLEARANCE_METRES = 2.5  # Points above it are branches and bridges.
_SURROUNDINGS_METRES = 1.0
_STEP_METRES, _STEEPEST = 0.3, 0.15  # What rises more is no ground, whatever its label.


class Square(NamedTuple):
    origin: tuple[float, float, float]
    resolution: float
    side: int


class Sighting(NamedTuple):
    """The cells in a frame's view."""

    cells: Indices
    cost: Costs
    sure: NDArray[np.bool_]  # False where the model doubts, or the ground is hidden
    weight: Floats  # of the label where it is sure, and of the doubt elsewhere


class Returns(NamedTuple):
    """The cells that a scan hit."""

    cells: Indices  # those with labelled points
    cost: Costs  # of the dearest point in each
    cameras: NDArray[np.integer]  # which labelled that point
    obstructed: Indices  # Something rises from these, whether or not a camera can name it.


def sight_frame(
    square: Square, result: Result, placement: Placement, vehicle: Matrix, costs: Costs, settings: NodeSettings
) -> Sighting:
    """`costs` is by class id. The ground is taken to be the plane that the vehicle stands on."""
    x, y = _cells_in_base(square, vehicle)
    labels = result.labels.ravel()
    cells, pixels = ground_pixels(placement, x, y)
    unmasked = labels[pixels] != IGNORE
    cells, pixels = cells[unmasked], pixels[unmasked]
    x, y, label, confidence = x[cells], y[cells], labels[pixels], result.confidence.ravel()[pixels]
    cost = costs[label]
    sure = (confidence >= 255 * settings.drivable_area.min_confidence) & (cost != UNKNOWN)

    # An upright thing covers the pixels of all the ground behind it.
    ahead, aside = x - placement.optical_in_base[0, 3], y - placement.optical_in_base[1, 3]
    distance = np.hypot(ahead, aside)
    deep = np.flatnonzero((cost == LETHAL) & (distance > _DEPTH_METRES))
    back = _DEPTH_METRES / distance[deep]
    in_view, nearer = ground_pixels(placement, x[deep] - back * ahead[deep], y[deep] - back * aside[deep])
    behind = deep[in_view]
    sure[behind[labels[nearer] == label[behind]]] = False

    weight = np.where(sure, confidence, 255 - confidence) / (1 + (distance / _HALF_WEIGHT_METRES) ** 2)
    return _with_margin(Sighting(cells, cost, sure, weight), square, settings.ground_map.margin)


def _cells_in_base(square: Square, vehicle: Matrix) -> tuple[Floats, Floats]:
    """Where the vehicle's own ground plane passes above or below the centre of each cell."""
    centres = (np.arange(square.side) + 0.5) * square.resolution
    east, north = ((centres + square.origin[axis] - vehicle[axis, 3]).astype(np.float32) for axis in (0, 1))
    (a, b), (c, d) = np.linalg.pinv(vehicle[:2, :2]).astype(np.float32)
    return (a * east + b * north[:, None]).ravel(), (c * east + d * north[:, None]).ravel()


def _with_margin(sighting: Sighting, square: Square, metres: float) -> Sighting:
    """One pixel stands for a whole cell, and outlines are inexact. So free cells give way to what borders them."""
    reach = round(metres / square.resolution)
    if not reach:
        return sighting
    other = sighting.cost > FREE
    # The dearest neighbour counts, and the lowest bit says whether it is sure.
    around = np.zeros(square.side**2, np.uint8)
    around[sighting.cells[other]] = 2 * sighting.cost[other].astype(np.uint8) + sighting.sure[other]
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    dearest = np.asarray(cv2.dilate(around.reshape(square.side, -1), disc)).ravel()[sighting.cells]
    bordering = (sighting.cost == FREE) & (dearest > 0)
    cost = np.where(bordering, (dearest // 2).astype(np.int8), sighting.cost)
    return sighting._replace(cost=cost, sure=np.where(bordering, dearest % 2 == 1, sighting.sure))


def sight_scan(square: Square, scan: LabelledScan, lidar_in_base: Matrix, vehicle: Matrix, costs: Costs) -> Returns:
    in_base = apply(lidar_in_base, scan.positions)
    from_corner = vehicle.copy()
    from_corner[:3, 3] -= square.origin  # in double precision, since a fixed frame's origin may be far away
    columns, rows = np.floor(apply(from_corner, in_base)[:2] / square.resolution)
    inside = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < square.side)
    returned = scan.positions.any(0)  # Drivers put a beam without a return at the origin.
    points = np.flatnonzero(inside & returned & (in_base[2] < _CLEARANCE_METRES))
    x, y, height = in_base.take(points, 1)
    cells = rows[points].astype(np.intp) * square.side + columns[points].astype(np.intp)

    lowest = np.full(square.side**2, np.inf, np.float32)
    np.minimum.at(lowest, cells, height)
    raised = (height - lowest[cells] > _STEP_METRES) | (np.abs(height) > _STEP_METRES + _STEEPEST * np.hypot(x, y))
    # A barrier's arm may be all that a cell holds.
    reach = 2 * round(_SURROUNDINGS_METRES / square.resolution) + 1
    around = np.asarray(cv2.erode(lowest.reshape(square.side, -1), np.ones((reach, reach), np.uint8))).ravel()
    floating = (height - around[cells] > 2 * _STEP_METRES) & (height > _STEP_METRES)
    obstructed = np.zeros(square.side**2, bool)
    obstructed[cells[floating | (raised & (height > 0))]] = True

    cost = costs[scan.labels[points]]
    named = np.flatnonzero(cost != UNKNOWN)
    cost_and_camera = np.where(raised[named], LETHAL, cost[named]).astype(np.int32) * 256 + scan.cameras[points[named]]
    dearest = np.full(square.side**2, -1, np.int32)
    np.maximum.at(dearest, cells[named], cost_and_camera)
    hit = np.flatnonzero(dearest >= 0)
    return Returns(hit, (dearest[hit] // 256).astype(np.int8), dearest[hit] % 256, np.flatnonzero(obstructed))
