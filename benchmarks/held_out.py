"""Scores to choose between candidates by: the frames and kinds of things that a bundled model's recipe holds out."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.hazard_scores import count_clear_road, count_obstacles, is_free
from benchmarks.side_by_side import side_by_side
from informer_model.core.classes import CITYSCAPES, IGNORE, OWN_VEHICLE
from informer_model.core.pixels import Pixels
from informer_model.core.reporting import one_line_errors
from informer_model.data.cutouts import open_cutouts
from informer_model.data.datasets import Dataset, LabelledFrame, open_dataset
from informer_model.data.holdout import hold_out
from informer_model.data.staging.canvas import Canvas
from informer_model.data.staging.obstacles import paste_thing
from informer_model.evaluation.scores import Scorer
from informer_model.runtime.segmenter import Segmenter
from informer_model.training.config import load_config

_PASTED = 200  # a target that no set uses
_DARK = 45  # a night frame's mean level


def _held_out(name: str, data: Path) -> Dataset:
    recipe = load_config("starter_world", ["init=starter"])
    _, held = hold_out(open_dataset(name, data, training=True), recipe.holdout, recipe.holdout_cities)
    assert held is not None
    return held


def _with_unseen_things(frame: LabelledFrame, data: Path, seed: int) -> tuple[Pixels, Pixels]:
    readers, rng = open_cutouts("coco:coco", data, held_out=True).readers, np.random.default_rng(seed)
    canvas = Canvas(frame.image.astype(np.float32), frame.labels.copy(), 0.42 * len(frame.image), np.arange(256) == 0)
    for _ in range(3):
        paste_thing(canvas, readers[rng.integers(len(readers))](), _PASTED, rng)
    return canvas.pixels(), canvas.targets


def scores(segmenter: Segmenter, data: Path, every: int) -> Iterator[tuple[str, float]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    cities = _held_out("cityscapes:cityscapes", data)
    scorers = [Scorer(cities.label_set.scored, segmenter.classes, groups) for groups in (True, False)]
    for number, frame in enumerate(map(cities.read, cities.pairs[::every])):
        result = segmenter(frame.image)
        for scorer in scorers:
            scorer.add(frame.labels, result.labels)
        counts["in the cities"] += count_clear_road(frame.labels == 0, result)
        sidewalk = frame.labels == CITYSCAPES["sidewalk"].id
        counts["sidewalks"] += Counter(pixels=int(sidewalk.sum()), free=int(is_free(result)[sidewalk].sum()))
        if number % 2 == 0:
            image, targets = _with_unseen_things(frame, data, number)
            counts["things"] += count_obstacles(targets == _PASTED, segmenter(image))
    yield "Held-out cities, 11 groups", scorers[0].miou()
    yield "Held-out cities, 19 classes", scorers[1].miou()
    yield "Their sidewalks that are free, %", _percent(counts.pop("sidewalks"), "free", "pixels")
    yield (
        "Unseen kinds of things that are mostly confident road, %",
        _percent(counts.pop("things"), "missed", "obstacles"),
    )

    lanes, bonnets = _held_out("bdd100k_lanes:bdd100k_lanes:val", data), Counter[str]()
    for frame in map(lanes.read, lanes.pairs):
        result = segmenter(frame.image)
        counts["by night" if frame.image.mean() < _DARK else "by day"] += count_clear_road(frame.labels == 0, result)
        bonnet = frame.labels == lanes.label_set.meanings.index((OWN_VEHICLE.name,))
        unknown, free = (result.labels == IGNORE)[bonnet].sum(), is_free(result)[bonnet].sum()
        bonnets += Counter(pixels=int(bonnet.sum()), unknown=int(unknown), free=int(free))
    for place, count in counts.items():
        yield f"Clear road that is free {place} ({count['frames']} frames), %", _percent(count, "free", "road")
        yield f"False obstacles in 100 frames {place}", _percent(count, "blobs", "frames")
    yield "Real bonnets that are unknown, %", _percent(bonnets, "unknown", "pixels")
    yield "Real bonnets that are free, %", _percent(bonnets, "free", "pixels")


def _percent(count: Counter[str], part: str, whole: str) -> float:
    return 100 * count[part] / count[whole]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.held_out", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with cityscapes, bdd100k_lanes and coco")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--every", type=int, default=4, help="take every N-th frame of the cities")
    given = parser.parse_args()
    with one_line_errors():
        print(side_by_side(given.models, lambda segmenter: scores(segmenter, given.data, given.every)))


if __name__ == "__main__":
    main()
