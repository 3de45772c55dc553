"""Score a Segmenter on a data set, at the labels' own resolution."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from informer_model.core.classes import CITYSCAPES, IGNORE
from informer_model.core.errors import InformerError
from informer_model.core.pixels import size_of
from informer_model.core.progress import track
from informer_model.core.sizes import format_size
from informer_model.core.tables import markdown_table
from informer_model.data.audit import Findings
from informer_model.data.datasets import Dataset, Pair
from informer_model.evaluation.scores import Scorer
from informer_model.media.drawing import Painter
from informer_model.media.images import write_image
from informer_model.runtime.segmenter import Segmenter

_NOT_IN_SYNTHIA = ("terrain", "truck", "train")


def evaluate(
    segmenter: Segmenter, dataset: Dataset, groups: bool = False, worst: int = 0, pictures: Path | None = None
) -> dict[str, Any]:
    """One entry of the scores' JSON. The `worst` frames are saved in `pictures`."""
    scorer, findings = Scorer(dataset.label_set.meanings, segmenter.classes, groups), Findings(dataset)
    sizes: Counter[str] = Counter()
    ranking = []
    for pair in track(dataset.pairs, dataset.name):
        if frame := findings.read(pair):
            ranking.append((scorer.add(frame.labels, segmenter(frame.image).labels), pair))
            sizes[format_size(segmenter.input_size(size_of(frame.image)))] += 1
    findings.report()
    if all(value is None for value in scorer.iou().values()):
        raise InformerError(f"{dataset.name} has no labelled pixel. Test splits are often blank: use val.")
    if pictures:
        for place, (miou, pair) in enumerate(heapq.nsmallest(worst, ranking), 1):
            _draw(segmenter, dataset, scorer, pair, pictures / f"{place:02d}_miou{miou:.0f}_{pair.image.stem}.jpg")
    score = {
        "data": dataset.name,
        "frames": scorer.frames,
        "size": sizes.most_common(1)[0][0],
        "miou": scorer.miou(),
        "miou_interval": scorer.interval(),
        "iou": scorer.iou(),
        "groups": groups,
        "skipped": len(findings.skipped) + len(dataset.unpaired),
        "backend": segmenter.backend,
        "precision": segmenter.precision,
    }
    if dataset.kind == "synthia" and not groups:
        score["miou_16"] = scorer.miou(without=_NOT_IN_SYNTHIA)
    return score


def _draw(segmenter: Segmenter, dataset: Dataset, scorer: Scorer, pair: Pair, path: Path) -> None:
    """Frame and errors above; truth and prediction below."""
    image, truth, _ = dataset.read(pair)
    predicted = segmenter(image).labels
    classes = {item.name: item for item in dataset.own_classes or CITYSCAPES.values()}
    ids = np.full(256, IGNORE, np.uint8)
    ids[: len(dataset.label_set.meanings)] = [classes[meaning[0]].id for meaning in dataset.label_set.meanings]
    errors = np.where(scorer.errors(truth, predicted)[..., None], np.array((255, 0, 0), np.uint8), image // 2)
    below = Painter(list(classes.values())).color(ids[truth]), Painter(segmenter.classes).color(predicted)
    write_image(path, np.vstack((np.hstack((image, errors)), np.hstack(below))))


def score_table(scores: Sequence[dict[str, Any]]) -> str:
    """A column for each set: its mIoU, and then each class."""

    def row(title: str, values: Sequence[Any]) -> list[str]:
        return [
            title,
            *("-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value) for value in values),
        ]

    names = dict.fromkeys(name for score in sorted(scores, key=lambda item: -len(item["iou"])) for name in score["iou"])
    rows = [
        row("", [score["data"] for score in scores]),
        row("mIoU", [score["miou"] for score in scores]),
        row("95% interval", ["{:.1f} to {:.1f}".format(*score["miou_interval"]) for score in scores]),
        *(
            [row("mIoU, 16 classes", [score.get("miou_16") for score in scores])]
            * any("miou_16" in item for item in scores)
        ),
        *(row(key, [score[key] for score in scores]) for key in ("frames", "size")),
        *(row(name, [score["iou"].get(name) for score in scores]) for name in names),
    ]
    return markdown_table(rows)
