"""The end of a run: calibration, scores, and a card that lets the model folder go on the hub as it is."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from informer_model.core.errors import InformerError
from informer_model.core.files import write_text
from informer_model.core.lineage import Part, data_part, merged, non_commercial, public_name, verdict, weights_part
from informer_model.core.model_info import INFO_FILE, UNSPECIFIED, ModelInfo
from informer_model.data.datasets import Dataset
from informer_model.evaluation.confidence import fit_calibration
from informer_model.evaluation.evaluate import Measurement, measure
from informer_model.evaluation.facts import fact_sheet
from informer_model.evaluation.tables import score_table
from informer_model.runtime.segmenter import Segmenter
from informer_model.training.config import Scoring

log = logging.getLogger(__name__)
_TITLE = """---
pipeline_tag: image-segmentation
tags: [informer, semantic-segmentation]
---

# An INFormer segmentation model

For `informer_ros`: give this folder, or `hf:owner/name`, as the `model`. It is not fit to steer a vehicle.

"""


def with_lineage(
    info: ModelInfo, parent: ModelInfo | None, datasets: Sequence[Dataset], taught: Sequence[Part] = ()
) -> ModelInfo:
    """`info.licence` is the terms of own data that state none. `taught` holds teachers and what they labelled."""
    stated = None if info.licence == UNSPECIFIED or (parent and info.licence == parent.licence) else info.licence
    start = parent.parts() if parent else []
    if not parent or parent.architecture.backbone.source != info.architecture.backbone.source:
        start = [weights_part("backbone", info.architecture.backbone.source), *start]
    data = [
        data_part(f"{item.title} ({item.folder_name})", item.terms or stated, origin=item.origin)
        if item.folder_name
        else data_part(item.title, origin=item.origin)
        for item in datasets
    ]
    lineage = merged([*start, *data, *taught])
    # A stated licence cannot lift the terms of a part.
    licence = stated if stated and not non_commercial(lineage) else verdict(lineage)
    return info.model_copy(update={"lineage": lineage, "licence": licence})


def describe(folder: Path, info: ModelInfo, seed: int) -> None:
    write_text(folder / INFO_FILE, info.model_dump_json(indent=1) + "\n")
    write_text(folder / "README.md", _TITLE + fact_sheet(info, [("Recipe", f"config.yaml, with seed {seed}")]))


def finish(
    folder: Path, info: ModelInfo, seed: int, targets: Sequence[Dataset], settings: Scoring, start: str | None = None
) -> ModelInfo:
    """Calibrate the stored model on the targets that are held out, score it on all, and write its record and card.

    The scores are printed beside those of `start`, the model that the run began from.
    """
    describe(folder, info := info.model_copy(update={"calibration": None, "scores": []}), seed)
    after = _measure("after", folder, targets, settings)
    if held_out := [item for item in after if item.dataset.held_out]:
        calibration = fit_calibration([item.confidence for item in held_out], [item.dataset.title for item in held_out])
        info = info.model_copy(update={"calibration": calibration})
        for item in after:
            item.confidence.calibrate(calibration)
    else:
        log.info("No frames were held out, so the confidence is not calibrated. Set holdout for that.")
    scores = [{name: value for name, value in _entry(item).items() if name != "model"} for item in after]
    describe(folder, info := info.model_copy(update={"scores": scores}), seed)

    before = (
        _measure(f"before: {public_name(start)}", start, [item.dataset for item in after], settings) if start else []
    )
    shown = []
    for item in after:
        baseline = next((other for other in before if other.dataset is item.dataset), None)
        shown += [_entry(baseline), _entry(item, baseline)] if baseline else [_entry(item)]
    if shown:
        log.info("\n%s", score_table(shown))
    log.info("%s", verdict(info.parts()))
    return info


def _entry(measurement: Measurement, baseline: Measurement | None = None) -> dict[str, Any]:
    return {**measurement.scores(baseline), "data": measurement.dataset.title}


def _measure(name: str, model: Path | str, targets: Sequence[Dataset], settings: Scoring) -> list[Measurement]:
    """What is scored is the stored model, through the same Segmenter that deploys it."""
    segmenter = None
    measurements = []
    for dataset in targets:
        try:
            segmenter = segmenter or Segmenter.load(model, settings.backend, settings.size, settings.precision)
            measurements.append(measure(name, segmenter, dataset, settings.groups))
        except InformerError as error:
            log.warning("Not scored (%s): %s", name, error)
    return measurements
