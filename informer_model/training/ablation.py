"""The paper's Table 4 at a size that fits a laptop: small heads on the cached features of a frozen backbone.

Every head sees the same views in the same order for a given seed, so rows differ in their norms alone.
"""

from __future__ import annotations

import json
import logging
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from informer_model.core.errors import InformerError
from informer_model.core.files import write_text
from informer_model.core.model_info import ModelInfo
from informer_model.core.pixels import Pixels, resize_image, resize_labels, size_of
from informer_model.core.progress import track
from informer_model.core.sizes import network_size
from informer_model.core.tables import markdown_table
from informer_model.data.audit import audit
from informer_model.data.datasets import Dataset, open_dataset
from informer_model.data.mixture import Mixture
from informer_model.evaluation.scores import Scorer
from informer_model.network.informer import Head, INFormer
from informer_model.network.precision import autocast_type
from informer_model.runtime.labelling import pick_labels
from informer_model.training.config import TrainConfig
from informer_model.training.loop import make_loss
from informer_model.training.optimizer import Optimizer
from informer_model.training.start import start_network

log = logging.getLogger(__name__)
ROWS: dict[str, dict[str, Any]] = {
    "no norm": {"encoder_norm": False, "decoder_norm": False},
    "EN": {"encoder_norm": True, "decoder_norm": False},
    "DN": {"encoder_norm": False, "decoder_norm": True},
    "EN + DN": {"encoder_norm": True, "decoder_norm": True},
    "EN + DN, printed axis": {"encoder_norm": True, "decoder_norm": True, "norm_axis": "channel"},
}
_FREE_SETTINGS = {"out", "data_root", "workers"}
_VIEWS_OF_A_FRAME = 2
_CPU = torch.device("cpu")
# Row, then seed, then data set: mIoU.
Results = dict[str, dict[str, dict[str, float]]]


class View(NamedTuple):
    features: list[Tensor]
    labels: Pixels
    shape: tuple[int, int]


@torch.no_grad()
def _view(network: INFormer, image: Pixels, labels: Pixels, dtype: torch.dtype | None) -> View:
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        features = network.backbone(network.normalize(torch.tensor(image)[None]))
    return View([feature.to(torch.bfloat16) for feature in features], labels, (image.shape[0], image.shape[1]))


def _target_views(network: INFormer, dataset: Dataset, config: TrainConfig, dtype: torch.dtype | None) -> list[View]:
    views = []
    for pair in track(audit(dataset).dataset.pairs, f"Features of {dataset.name}"):
        image, labels, _ = dataset.read(pair)
        size = network_size(size_of(image), config.score.size, config.size, config.architecture.backbone.multiple)
        views.append(_view(network, resize_image(image, size), labels, dtype))
    return views


def _train(head: Head, views: Sequence[View], mixture: Mixture, config: TrainConfig, steps: int, seed: int) -> None:
    optimizer, loss_of = Optimizer(head, config.optimize, steps, _CPU), make_loss(config, mixture, _CPU)
    rng = np.random.default_rng(seed)
    for step in track(range(steps), "Training"):
        batch = [views[index] for index in rng.integers(len(views), size=config.optimize.batch)]
        features = [
            torch.cat(level).to(optimizer.dtype or torch.float32)
            for level in zip(*(view.features for view in batch), strict=True)
        ]
        with optimizer.autocast():
            predictions = head(features, every_layer=True)
        losses = loss_of(predictions, torch.from_numpy(np.stack([view.labels for view in batch])))
        optimizer.backward(torch.stack(list(losses.values())).sum())
        optimizer.step(step)


@torch.no_grad()
def _score(head: Head, dataset: Dataset, views: Sequence[View], info: ModelInfo, groups: bool) -> float:
    scorer = Scorer(dataset.label_set.meanings, info.classes, groups)
    ids = torch.tensor([float(item.id) for item in info.classes])
    for view in views:
        labels, _ = pick_labels(head([feature.float() for feature in view.features])[-1], ids, view.shape)
        scorer.add(view.labels, resize_labels(labels[0].numpy(), size_of(view.labels)))
    return scorer.miou()


def run(config: TrainConfig, seeds: int) -> Results:
    """Finished runs are kept in `out`, so the same command goes on where it stopped."""
    backbone = config.architecture.backbone
    if not backbone.frozen or backbone.low_rank or config.architecture.detail_width or not config.score.data:
        raise InformerError(
            "The ablation needs score.data and a frozen backbone, with no low_rank and no detail_width."
        )
    path = config.out / "ablation.json"
    settings = config.model_dump(mode="json", exclude=_FREE_SETTINGS)
    try:
        stored = json.loads(path.read_bytes()) if path.exists() else {"settings": settings, "results": {}}
        # Read as a config, so that settings newer than the file take their defaults.
        before = TrainConfig(out=config.out, **stored["settings"])
        same, results = before.model_dump(mode="json", exclude=_FREE_SETTINGS) == settings, stored["results"]
    except (ValueError, KeyError, TypeError):
        same = False
    if not same:
        raise InformerError(f"{path} holds something other than a study with these settings. Choose another `out`.")
    wanted = [(row, seed) for seed in range(config.seed, config.seed + seeds) for row in ROWS]
    if not (missing := [(row, seed) for row, seed in wanted if str(seed) not in results.get(row, {})]):
        return results

    sources = [open_dataset(name, config.data_root, training=True) for name in config.data]
    targets = [open_dataset(name, config.data_root) for name in config.score.data]
    network, info = start_network(config, sources)
    dtype = autocast_type(_CPU) if config.optimize.mixed_precision else None
    network.eval().backbone.pretrained.set_attn_implementation("eager")
    mixture = Mixture([audit(source) for source in sources], config.mix, info.classes, config.size, config.augment)
    frames = sum(len(source.pairs) for source in sources)
    crop = network_size(config.size, config.augment.crop, config.size, backbone.multiple)
    numbers = track(range(_VIEWS_OF_A_FRAME * frames), "Features of the training views")
    views = [_view(network, *mixture.sample(crop, np.random.default_rng(number)), dtype) for number in numbers]
    target_views = [_target_views(network, target, config, dtype) for target in targets]

    for row, seed in missing:
        torch.manual_seed(seed)
        architecture = config.architecture.model_copy(update={"norm_axis": "image"} | ROWS[row])
        head = Head(network.backbone.channels, len(info.classes), architecture)
        _train(head, views, mixture, config, config.optimize.total_steps(frames), seed)
        results.setdefault(row, {})[str(seed)] = scores = {
            target.title: _score(head.eval(), target, cached, info, config.score.groups)
            for target, cached in zip(targets, target_views, strict=True)
        }
        log.info("%s, seed %d: %s", row, seed, ", ".join(f"{name} {miou:.1f}" for name, miou in scores.items()))
        write_text(path, json.dumps({"settings": settings, "results": results}, indent=1) + "\n")
    return results


def table(results: Results) -> str:
    """Mean and standard deviation over the seeds."""
    names = list(next(iter(results["no norm"].values())))
    lines = [["Norms", *names, "mean of the sets"]]
    for row in ROWS:
        runs = [[*scores.values(), statistics.mean(scores.values())] for scores in results[row].values()]
        lines.append(
            [
                row,
                *(
                    f"{statistics.mean(column):.1f} ± {statistics.stdev(column):.1f}"
                    for column in zip(*runs, strict=True)
                ),
            ]
        )
    return markdown_table(lines)
