"""The best frames so far, in memory that does not grow with the logs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from informer_model.batch.selection.candidates import Candidate
from informer_model.batch.views import same_view
from informer_model.core.classes import LabelClass

_SPARE = 100  # What is rare is known only at the end, so more frames are kept than are wanted.
_NEIGHBOURS = 32  # the most similar frames, which alone can show the same view
_RARE_SHARE = 0.25  # of the frames


class Pick(NamedTuple):
    candidate: Candidate
    reason: str


class Shortlist:
    def __init__(self, count: int, classes: Sequence[LabelClass], labelled: Sequence[Candidate] = ()) -> None:
        self._count, self._classes, self._labelled = count, classes, labelled
        self._kept = 2 * count + _SPARE
        self._candidates: list[Candidate] = []
        self._frames, self._doubt, self._frames_with = 0, 0.0, np.zeros(len(classes))

    def add(self, candidate: Candidate) -> None:
        self._frames += 1
        self._doubt += candidate.doubt
        self._frames_with += candidate.visible
        self._candidates.append(candidate)
        if len(self._candidates) == 2 * self._kept:
            self._candidates = self._choose(self._kept)

    def picks(self) -> list[Pick]:
        """The best first."""
        return [Pick(candidate, self._reason(candidate)) for candidate in self._choose(self._count)]

    def _choose(self, count: int) -> list[Candidate]:
        """Again and again, the frame with the highest worth times distance from all that are taken or labelled."""
        if not self._candidates:
            return []
        everyone = [*self._candidates, *self._labelled]
        looks = np.stack([item.looks for item in everyone])
        squares = np.square(looks).sum(1)

        def distances(index: int) -> NDArray[np.float32]:
            return np.sqrt(np.maximum(squares + squares[index] - 2 * (looks @ looks[index]), 0))

        taken = list(range(len(self._candidates), len(everyone)))
        nearest = np.full(len(everyone), 2 * np.sqrt(squares.max()))  # No two are further apart.
        for index in taken:
            nearest = np.minimum(nearest, distances(index))
        worth = np.array([self._worth(item) for item in self._candidates])
        waiting = np.ones(len(worth), bool)
        while waiting.any() and len(taken) < len(self._labelled) + count:
            best = int(np.where(waiting, worth * nearest[: len(worth)], -1).argmax())
            waiting[best] = False
            apart = distances(best)
            neighbours = (everyone[taken[place]] for place in np.argsort(apart[taken])[:_NEIGHBOURS])
            if not any(same_view(everyone[best].sketch, other.sketch) for other in neighbours):
                taken.append(best)
                nearest = np.minimum(nearest, apart)
        return [everyone[index] for index in taken[len(self._labelled) :]]

    def _worth(self, candidate: Candidate) -> float:
        """Up to twice as much for a class that few frames show, and more for doubt, by its root."""
        rarity = 1 - self._frames_with[candidate.visible].min(initial=self._frames) / self._frames
        return float(np.sqrt(candidate.doubt + 0.01) * (1 + rarity**2))

    def _reason(self, candidate: Candidate) -> str:
        reasons = []
        usual = self._doubt / self._frames
        if candidate.doubt > 1.1 * usual:
            reasons.append(f"uncertain: confidence {1 - candidate.doubt:.2f}, usually {1 - usual:.2f}")
        rare = np.flatnonzero(candidate.visible & (self._frames_with <= _RARE_SHARE * self._frames))
        if rare.size:
            reasons.append("rare: " + ", ".join(self._classes[index].name for index in rare.tolist()))
        return "; ".join(reasons) or "unlike the other picks"
