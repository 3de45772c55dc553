"""The network that a run starts from: a pretrained backbone, or a whole model moved onto new classes."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from torch import Tensor

from informer_model.core.classes import CITYSCAPES, LabelClass
from informer_model.core.errors import InformerError
from informer_model.core.model_info import ModelInfo, locate, read_info
from informer_model.data.datasets import Dataset
from informer_model.network import storage
from informer_model.network.informer import INFormer
from informer_model.training.config import TrainConfig

log = logging.getLogger(__name__)
# Parts that may be switched on or off when fine-tuning. Everything else must fit.
_OPTIONAL = ("head.encoder_norm.", "head.decoder_norms.", "head.pixel_decoder.detail.", "backbone.updates.")


def choose_classes(names: Sequence[str] | None, datasets: Sequence[Dataset]) -> list[LabelClass]:
    own: dict[str, LabelClass] = {}

    def add(item: LabelClass) -> None:
        taken = {known.id for known in own.values()}
        free = item.id if item.id not in taken else min(set(range(256)) - taken)
        own.setdefault(item.name, item.model_copy(update={"id": free}))

    for item in (item for dataset in datasets for item in dataset.own_classes or ()):
        add(item)
    for name in names or ():
        if name not in own and name not in CITYSCAPES:
            raise InformerError(f"classes: {name!r} is not one of {', '.join(own | CITYSCAPES)}.")
        if own and name not in own:
            add(CITYSCAPES[name])
    return [item for item in (own or CITYSCAPES).values() if not names or item.name in names]


def start_network(config: TrainConfig, datasets: Sequence[Dataset]) -> tuple[INFormer, ModelInfo]:
    info = ModelInfo(
        architecture=config.architecture,
        classes=choose_classes(config.classes, datasets),
        size=config.size,
        training_data=list(dict.fromkeys(item.title for item in datasets)),
        licence=config.licence,
    )
    if config.init is None:
        pretrained, on_hub = storage.initial_backbone(config.architecture.backbone)
        return storage.build_network(pretrained, info), info.model_copy(update={"hub_backbone": on_hub})

    folder = locate(config.init)
    parent = read_info(folder)
    before, after = parent.architecture.backbone, config.architecture.backbone
    if (before.kind, before.source) != (after.kind, after.source):
        raise InformerError(
            f"init: {config.init} has the backbone {before.source}. Drop `init` or the backbone setting."
        )
    if before.low_rank and (before.low_rank, before.low_rank_blocks) != (after.low_rank, after.low_rank_blocks):
        pretrained, on_hub = storage.load_network(folder, parent).backbone.pretrained, None  # updates merged
    else:
        pretrained = storage.stored_backbone(folder, parent.model_copy(update={"architecture": config.architecture}))
        on_hub = parent.hub_backbone if after.frozen else None
    network = storage.build_network(pretrained, info)
    weights = storage.read_weights(folder / storage.WEIGHTS_FILE)
    if (before.low_rank, before.low_rank_blocks) != (after.low_rank, after.low_rank_blocks):
        weights = {name: weight for name, weight in weights.items() if not name.startswith("backbone.updates.")}
    _inherit(storage.own_weights(network), weights, parent, info)
    history = list(dict.fromkeys([*parent.training_data, *info.training_data]))
    return network, info.model_copy(update={"hub_backbone": on_hub, "training_data": history})


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")


def _inherit(weights: dict[str, Tensor], inherited: dict[str, Tensor], parent: ModelInfo, info: ModelInfo) -> None:
    """Copy the parent's weights. Of those with a row for each class, copy the rows of classes that keep their name."""
    old_rows = {_plain(item.name): row for row, item in enumerate(parent.classes)}
    rows = {row: old_rows[_plain(item.name)] for row, item in enumerate(info.classes) if _plain(item.name) in old_rows}
    fresh = [item.name for row, item in enumerate(info.classes) if row not in rows]
    log.info("%d classes go on from the model; new: %s.", len(rows), ", ".join(fresh) or "none")
    per_class = info.architecture.queries == "per_class"
    if per_class != (parent.architecture.queries == "per_class"):
        raise InformerError(f"init has queries: {parent.architecture.queries}. Drop `init` or the queries setting.")
    for name, weight in weights.items():
        source = inherited.get(name)
        by_class = name.startswith("head.query_decoder.query_" if per_class else "head.query_decoder.class_head.")
        if source is not None and by_class and source.shape[1:] == weight.shape[1:]:
            for new, old in (rows if per_class else rows | {-1: -1}).items():  # -1 is "no object"
                weight[new] = source[old]
        elif source is not None and source.shape == weight.shape:
            weight.copy_(source)
        elif source is not None or not name.startswith(_OPTIONAL):
            raise InformerError(
                f"init does not fit the architecture settings, at {name}. Drop those that change sizes."
            )
