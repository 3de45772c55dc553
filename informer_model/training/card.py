"""The end of a run: its scores, and a card that lets the model folder go on the hub as it is."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from informer_model.core.errors import InformerError
from informer_model.core.files import write_text
from informer_model.core.model_info import INFO_FILE, ModelInfo
from informer_model.core.sizes import format_size
from informer_model.core.tables import markdown_table
from informer_model.data.datasets import Dataset
from informer_model.evaluation.evaluate import evaluate, score_table
from informer_model.runtime.segmenter import Segmenter
from informer_model.training.config import Scoring

log = logging.getLogger(__name__)
_FRONT_MATTER = "---\npipeline_tag: image-segmentation\ntags: [informer, semantic-segmentation]\n---\n"


def score(folder: Path, targets: Sequence[Dataset], settings: Scoring) -> list[dict[str, Any]]:
    """What is scored is the stored model, through the same Segmenter that deploys it."""
    load = cache(lambda: Segmenter.load(folder, "torch", settings.size, "fp32"))
    scores = []
    for dataset in targets:
        try:
            scores.append(evaluate(load(), dataset, settings.groups) | {"data": dataset.title})
        except InformerError as error:
            log.warning("Not scored: %s", error)
    if scores:
        log.info("\n%s", score_table(scores))
    return scores


def describe(folder: Path, info: ModelInfo, seed: int) -> None:
    write_text(folder / INFO_FILE, info.model_dump_json(indent=1) + "\n")
    write_text(folder / "README.md", model_card(info, seed))


def model_card(info: ModelInfo, seed: int) -> str:
    facts = [
        ("Property", "Value"),
        ("Backbone", info.architecture.backbone.source),
        ("Input size", format_size(info.size)),
        ("Trained on", ", ".join(info.training_data)),
        ("Licence", info.licence),
        ("Recipe", f"config.yaml, with seed {seed}"),
    ]
    classes = [("Id", "Class", "RGB"), *((str(item.id), item.name, str(item.color)) for item in info.classes)]
    parts = [
        _FRONT_MATTER + "\n# An INFormer segmentation model",
        "For `informer_ros`: give this folder, or `hf:owner/name`, as the `model`. It is not fit to steer a vehicle.",
        markdown_table(facts),
        "## Classes",
        markdown_table(classes),
        *(("## Scores", score_table(info.scores)) if info.scores else ()),
    ]
    return "\n\n".join(parts) + "\n"
