"""Fine-tuning on the frames that `informer select` picked from a labelled set, against as many random ones."""

from __future__ import annotations

import argparse
import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from informer_model.core.classes import IGNORE
from informer_model.core.errors import InformerError
from informer_model.core.files import atomic
from informer_model.core.model_info import read_info
from informer_model.core.pixels import Pixels
from informer_model.core.reporting import log_to_stderr, one_line_errors
from informer_model.core.tables import markdown_table
from informer_model.data import cvat
from informer_model.data.audit import audit
from informer_model.data.datasets import Dataset, open_dataset
from informer_model.data.frame_list import FRAME_LIST, read_frame_list
from informer_model.data.pairing import Pair
from informer_model.training.config import load_config
from informer_model.training.resume import obstacles
from informer_model.training.run import CONFIG_FILE, MODEL_FOLDER, train

Score = dict[str, Any]


def picked_pairs(selection: Path, pool: Dataset) -> dict[str, Pair]:
    """By the name that each has in the selection, the best first."""
    pairs = {pair.image.name: pair for pair in pool.pairs}
    rows = read_frame_list(selection / FRAME_LIST)
    if not rows or any(row.frame not in pairs for row in rows):
        raise InformerError(f"{selection} is no selection from the training images of {pool.name}.")
    return {Path(row.image).stem: pairs[row.frame] for row in rows}


def write_export(path: Path, pool: Dataset, pairs: Mapping[str, Pair]) -> None:
    """What CVAT would export, had people corrected these frames to the set's own labels."""
    classes = pool.own_classes or []
    ids = np.full(256, IGNORE, np.uint8)
    ids[: len(classes)] = [item.id for item in classes]

    def frames() -> Iterator[tuple[str, Pixels, Pixels]]:
        for name, pair in pairs.items():
            frame = pool.read(pair)
            yield name, frame.image, ids[frame.labels]

    if not path.exists():
        with atomic(path) as draft:
            cvat.write_zip(draft, classes, frames())


def _score(out: Path, pool: Dataset, pairs: Sequence[Pair], seed: int, overrides: Sequence[str]) -> Score:
    """A finished run is read, so the same command goes on where it stopped."""
    export = out.with_suffix(".zip")
    write_export(export, pool, {pair.image.stem: pair for pair in pairs})
    fixed = [f"data=folder:{export}", f"score.data={pool.name}", f"out={out}", f"seed={seed}"]
    config = load_config("finetune", ["holdout=0", "score.start=false", *overrides, *fixed])
    folder = out / MODEL_FOLDER
    if not (folder.is_dir() and read_info(folder).scores):
        train(config)
    elif changed := obstacles(load_config(str(out / CONFIG_FILE)), config):
        raise InformerError(f"{out} holds a run with other settings ({', '.join(changed)}). Choose another --out.")
    if not (scores := read_info(folder).scores):
        raise InformerError(f"{folder} could not be scored. The lines above say why.")
    return scores[0]


def _table(results: Mapping[str, Sequence[Score]]) -> str:
    names = list(results["picked"][0]["iou"])
    rows = [["Frames", "mIoU of each seed", "Mean", *names]]
    for kind, scores in results.items():
        mious = [score["miou"] for score in scores]
        by_class = (statistics.mean(score["iou"][name] or 0 for score in scores) for name in names)
        means = (f"{value:.1f}" for value in (statistics.mean(mious), *by_class))
        rows.append([kind, ", ".join(f"{miou:.1f}" for miou in mious), *means])
    return markdown_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m informer_model.benchmark.picks", description=__doc__)
    parser.add_argument("selection", type=Path, help="what `informer select` wrote; it gains an export.zip")
    parser.add_argument("data", help="folder:PATH, with a training split that was picked from, and one to score")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="changes to the finetune recipe")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--count", type=int, default=30, help="the frames that each run trains on")
    parser.add_argument("--seeds", type=int, default=3, help="each draws other random frames; 0 only writes the export")
    given = parser.parse_intermixed_args()
    log_to_stderr()
    with one_line_errors():
        pool = open_dataset(given.data, training=True)
        if not pool.own_classes or set(pool.pairs) & set(open_dataset(given.data).pairs):
            raise InformerError(f"{given.data} is no `folder` set with separate splits for training and scoring.")
        usable = set(audit(pool).dataset.pairs)
        picked = {name: pair for name, pair in picked_pairs(given.selection, pool).items() if pair in usable}
        if not 0 < given.count <= len(picked):
            raise InformerError(f"--count must be from 1 to the {len(picked)} frames of {given.selection}.")
        write_export(given.selection / "export.zip", pool, picked)
        results: dict[str, list[Score]] = {}
        for seed in range(given.seeds):
            shuffled = [pair for pair in random.Random(seed).sample(pool.pairs, len(pool.pairs)) if pair in usable]
            for kind, pairs in (("picked", list(picked.values())), ("random", shuffled)):
                out = given.out / f"{kind}{given.count}_seed{seed}"
                results.setdefault(kind, []).append(_score(out, pool, pairs[: given.count], seed, given.overrides))
    if results:
        print(_table(results))


if __name__ == "__main__":
    main()
