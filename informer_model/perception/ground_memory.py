"""The cells of the ground map: what cameras and lidars saw in each, and when. Times are seconds."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from informer_model.perception.ground import FREE, LETHAL, UNKNOWN, Costs
from informer_model.perception.lens import Indices
from informer_model.perception.settings import MapSettings
from informer_model.perception.sightings import Returns, Sighting, Square
from informer_model.perception.transforms import Matrix

# One frame that misses a person must not free their cell.
_LETHAL_HOLD = 0.3
_SIMULTANEOUS = 0.05
_MAX_VOTES = 3  # Agreeing views count up to this many, so that a change is still followed soon.
_RING_GAP_METRES = 0.4


class Layer:
    """One kind of sensor's memory, as flat arrays of a square's cells."""

    def __init__(self, side: int) -> None:
        self._side = side
        self.cost = np.full(side * side, UNKNOWN, np.int8)
        self.weight = np.zeros(side * side, np.float32)
        self.seen_at = np.zeros(side * side, np.float64)
        self.alarm_at = np.full(side * side, -np.inf)  # when something last seemed to stand in the way
        self.camera = np.zeros(side * side, np.uint8)

    def scroll(self, columns: int, rows: int) -> None:
        """Move the square over the ground."""
        side = self._side
        columns, rows = (max(-side, min(step, side)) for step in (columns, rows))
        source = tuple(slice(max(0, step), side + min(0, step)) for step in (rows, columns))
        target = tuple(slice(max(0, -step), side + min(0, -step)) for step in (rows, columns))
        blanks = (self.cost, UNKNOWN), (self.weight, 0), (self.seen_at, 0), (self.alarm_at, -np.inf), (self.camera, 0)
        for values, blank in blanks:
            square = values.reshape(side, side)
            kept = square[source].copy()
            square[:] = blank
            square[target] = kept

    def write(self, cells: Indices, cost: Costs, time: float, camera: int | NDArray[np.integer]) -> None:
        self.cost[cells], self.seen_at[cells], self.camera[cells] = cost, time, camera

    def current(self, time: float, memory: float) -> Costs:
        return np.where(self.seen_at > time - memory, self.cost, np.int8(UNKNOWN))


class GroundMemory:
    """A square that follows the vehicle in whole cells. Rows run along the fixed frame's y, and columns along its x."""

    def __init__(self, settings: MapSettings, vehicle: Matrix, time: float) -> None:
        self._side, self._resolution = settings.side, settings.resolution
        self._cameras, self._lidars = Layer(self._side), Layer(self._side)
        self._corner, self._height = self._corner_for(vehicle), float(vehicle[2, 3])
        self.time = time

    @property
    def square(self) -> Square:
        x, y = (cell * self._resolution for cell in self._corner)
        return Square((x, y, self._height), self._resolution, self._side)

    def _corner_for(self, vehicle: Matrix) -> tuple[int, int]:
        column, row = (round(vehicle[axis, 3] / self._resolution) - self._side // 2 for axis in (0, 1))
        return column, row

    def follow(self, vehicle: Matrix, time: float) -> None:
        if time < self.time:
            return
        corner = self._corner_for(vehicle)
        if corner != self._corner:
            for layer in (self._cameras, self._lidars):
                layer.scroll(corner[0] - self._corner[0], corner[1] - self._corner[1])
        self._corner, self._height, self.time = corner, float(vehicle[2, 3]), time

    def forget(self, camera: int) -> None:
        for layer in (self._cameras, self._lidars):
            layer.cost[layer.camera == camera] = UNKNOWN

    def add_frame(self, sighting: Sighting, time: float, camera: int, memory: float) -> None:
        layer, cells = self._cameras, sighting.cells
        age = time - layer.seen_at[cells]
        old_cost = np.where(age < memory, layer.cost[cells], np.int8(UNKNOWN))
        old_weight = np.where(old_cost == UNKNOWN, 0, layer.weight[cells] * np.clip(1 - age / memory, 0, 1))

        # Views vote with their weight. Ground gets dearer on one good view, and cheaper only by outvoting the others.
        confirms, dearer = sighting.cost == old_cost, sighting.cost > old_cost
        outweighs = sighting.weight * np.where(dearer, _MAX_VOTES, 1) >= old_weight
        held = (old_cost == LETHAL) & (age < _LETHAL_HOLD)
        taken = sighting.sure & ((sighting.cost == LETHAL) | confirms | (outweighs & ~held))
        votes = np.maximum(np.minimum(old_weight + sighting.weight, _MAX_VOTES * sighting.weight), old_weight)
        # At a slow rate the hold is over by the next frame, so a thing's cell passes through unknown.
        cost = np.where((old_cost == LETHAL) & ~confirms, np.int8(UNKNOWN), sighting.cost)
        layer.write(cells[taken], cost[taken], time, camera)
        layer.weight[cells[taken]] = np.where(confirms & (old_cost != LETHAL), votes, sighting.weight)[taken]
        outvoted = sighting.sure & ~taken & ~held
        layer.weight[cells[outvoted]] -= sighting.weight[outvoted]

        # What may be a thing, or may hide one, takes remembered ground away without claiming the cell.
        alarming = (sighting.cost == LETHAL) | (sighting.cost == UNKNOWN)
        # A thing that the model does not know tends to be doubted road, so doubt wears remembered ground away too.
        doubted = ~sighting.sure & (old_cost != LETHAL)
        layer.weight[cells[doubted]] -= sighting.weight[doubted]
        alarming |= doubted & (old_cost != UNKNOWN) & (layer.weight[cells] <= 0)
        layer.cost[cells[doubted & (alarming | (dearer & outweighs))]] = UNKNOWN
        layer.alarm_at[cells[alarming]] = time

    def add_scan(self, returns: Returns, time: float) -> None:
        layer, cells, cost = self._lidars, returns.cells, returns.cost
        held = (layer.cost[cells] == LETHAL) & (time - layer.seen_at[cells] < _LETHAL_HOLD)
        taken = (cost == LETHAL) | ~held
        layer.write(cells[taken], cost[taken], time, returns.cameras[taken])
        layer.alarm_at[returns.obstructed] = time

    def costs(self, time: float, memory: float) -> Costs:
        """A lidar knows where things are, so it outranks the guess that the ground is flat, until that is newer."""
        guessed, measured = self._cameras.current(time, memory), self._lidars.current(time, memory)
        measured_at = self._lidars.seen_at
        entered = (measured != LETHAL) & (self._cameras.alarm_at > measured_at + _SIMULTANEOUS)
        # Rings are sparse, and may never return to the place that a car has left.
        left = (measured == LETHAL) & (guessed != UNKNOWN) & (self._cameras.seen_at > measured_at + _LETHAL_HOLD)
        measured[entered | left] = UNKNOWN
        # Not lethal, since a return without a label may be from the vehicle itself.
        for layer, cost in ((self._cameras, guessed), (self._lidars, measured)):
            cost[(cost != LETHAL) & (self._lidars.alarm_at > layer.seen_at - _LETHAL_HOLD)] = UNKNOWN
        guessed, measured = guessed.reshape(self._side, -1), measured.reshape(self._side, -1)
        # Between rings that found no free ground, the guess that there is some has failed.
        reach = 2 * round(_RING_GAP_METRES / self._resolution) + 1
        nearby = np.asarray(cv2.dilate(np.maximum(measured, FREE).view(np.uint8), np.ones((reach, reach), np.uint8)))
        refuted = (guessed == FREE) & (nearby > FREE)
        guessed[refuted] = np.where(nearby[refuted] == LETHAL, UNKNOWN, nearby[refuted].view(np.int8))
        return np.where(measured == UNKNOWN, guessed, measured)
