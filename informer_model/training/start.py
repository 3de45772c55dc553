"""The network that a run starts from: a pretrained backbone, or a whole model moved onto new classes."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from torch import Tensor, nn

from informer_model.core.classes import (
    BLOCKED_LENS,
    CITYSCAPES,
    GROUP_OF,
    IGNORE,
    OBSTACLE,
    OWN_VEHICLE,
    UNLABELLED,
    LabelClass,
    UnknownClass,
    members,
    plain_name,
)
from informer_model.core.errors import InformerError
from informer_model.core.model_info import ModelInfo, locate, read_info
from informer_model.data.audit import AuditedDataset
from informer_model.data.datasets import Dataset
from informer_model.network import storage
from informer_model.network.backbones import LowRankUpdate
from informer_model.network.informer import INFormer
from informer_model.runtime.source import ModelSource
from informer_model.training.card import with_lineage
from informer_model.training.config import TrainConfig

log = logging.getLogger(__name__)
_UPDATES = "backbone.updates."
# Parts that may be switched on or off when fine-tuning. Everything else must fit.
_OPTIONAL = ("head.encoder_norm.", "head.decoder_norms.", "head.pixel_decoder.detail.", _UPDATES)
_NOTICEABLE_SHARE = 0.005  # of a set's pixels
_FUSE, _DEPTHWISE = "head.pixel_decoder.fuse.weight", "head.pixel_decoder.depthwise.weight"


def parent_info(config: TrainConfig) -> ModelInfo | None:
    """The record of the model whose weights the run starts from."""
    parent = config.init or config.head_from
    return read_info(locate(parent)) if parent else None


def choose_classes(config: TrainConfig, labelled: Sequence[AuditedDataset]) -> list[LabelClass]:
    """The published classes, and then the unknown ones."""
    own: dict[str, LabelClass] = {}

    def add(item: LabelClass) -> None:
        taken = {known.id for known in own.values()}
        free = item.id if item.id not in taken else min(set(range(256)) - taken)
        own.setdefault(item.name, item.model_copy(update={"id": free}))

    listed = [item for audited in labelled for item in audited.dataset.own_classes or ()]
    if config.unlabelled and not listed and (model := config.init or config.teacher):
        # Adapting a model keeps its classes. Whether it keeps `obstacle` is up to `hazards`.
        listed = [item for item in ModelSource(model).info.classes if item != OBSTACLE]
    for item in listed:
        add(item)
    for name in config.classes or ():
        if name not in own and name not in CITYSCAPES:
            raise InformerError(f"classes: {name!r} is not one of {', '.join(own | CITYSCAPES)}.")
        if own and name not in own:
            add(CITYSCAPES[name])
    own = {name: item for name, item in (own or CITYSCAPES).items() if not config.classes or name in config.classes}
    hazards = config.hazards.classes()
    if OBSTACLE in hazards:
        # Never a lower id, which a planner might take for road.
        free = set(range(OBSTACLE.id, IGNORE)) - {item.id for item in own.values()}
        if free and OBSTACLE.name not in own:
            add(OBSTACLE.model_copy(update={"id": min(free)}))
    classes = [*own.values(), *(item for item in hazards if isinstance(item, UnknownClass))]
    return classes + _classes_for_the_rest(config, labelled, classes)


def _classes_for_the_rest(
    config: TrainConfig, labelled: Sequence[AuditedDataset], classes: Sequence[LabelClass]
) -> list[LabelClass]:
    """Without a class for what the labels leave out, a model would call a car the likeliest of the others: road."""
    parent = parent_info(config)
    has_one = parent is not None and UNLABELLED in parent.unknown_classes
    if not config.loss.unlabelled_weight or not (has_one or any(_leaves_out(item, classes) for item in labelled)):
        return []
    # The starting model's dropped classes stay, unpublished, since it knows those things better than a new class would.
    taken = {plain_name(item.name) for item in (*classes, OBSTACLE, OWN_VEHICLE, BLOCKED_LENS, UNLABELLED)}
    dropped = [item for item in (parent.network_classes if parent else ()) if plain_name(item.name) not in taken]
    return [*(UnknownClass(name=item.name) for item in dropped), UNLABELLED]


def _leaves_out(audited: AuditedDataset, classes: Sequence[LabelClass]) -> bool:
    meanings, shares = audited.dataset.label_set.scored, audited.shares.mean(0)
    unnamed = sum(share for meaning, share in zip(meanings, shares, strict=False) if not members(meaning, classes))
    unlabelled = 1 - shares.sum() if audited.dataset.kind == "folder" else 0
    return bool(unnamed + unlabelled > _NOTICEABLE_SHARE)


def start_network(
    config: TrainConfig, classes: list[LabelClass], datasets: Sequence[Dataset]
) -> tuple[INFormer, ModelInfo]:
    for line in config.architecture.backbone.without_effect():
        log.warning("architecture.backbone.%s", line)
    parent = parent_info(config)
    published = [item for item in classes if not isinstance(item, UnknownClass)]
    _report_classes(parent.classes if parent else [], published)
    history = [*(parent.training_data if parent else ()), *(item.title for item in datasets)]
    info = ModelInfo(
        architecture=config.architecture,
        classes=published,
        unknown_classes=[item for item in classes if isinstance(item, UnknownClass)],
        size=config.size,
        training_data=list(dict.fromkeys(history)),
        licence=config.licence,
    )
    if parent is None or config.init is None:
        pretrained, on_hub = storage.initial_backbone(config.architecture.backbone)
        return storage.build_network(pretrained, info), info.model_copy(update={"hub_backbone": on_hub})

    folder = locate(config.init)
    before, after = parent.architecture.backbone, config.architecture.backbone
    if (before.kind, before.source) != (after.kind, after.source):
        raise InformerError(
            f"init: {config.init} has the backbone {before.source}. Drop the backbone setting, "
            "or give head_from instead of init."
        )
    updates_fit = before.low_rank <= after.low_rank and before.low_rank_blocks <= after.low_rank_blocks
    if config.fold_updates == "if_changed":
        updates_fit = (before.low_rank, before.low_rank_blocks) == (after.low_rank, after.low_rank_blocks)
    if before.low_rank and not updates_fit and config.fold_updates != "never":
        pretrained, on_hub = storage.load_network(folder, parent).backbone.pretrained, None  # updates merged
    else:
        pretrained = storage.stored_backbone(folder, parent.model_copy(update={"architecture": config.architecture}))
        on_hub = parent.hub_backbone if after.frozen else None
    network = storage.build_network(pretrained, info)
    weights = storage.read_weights(folder / storage.WEIGHTS_FILE)
    updates = {name: weights.pop(name) for name in list(weights) if name.startswith(_UPDATES)}
    inherit(storage.own_weights(network), weights, parent, info)
    if updates_fit:
        _inherit_updates(network.backbone.updates, updates)
    return network, info.model_copy(update={"hub_backbone": on_hub})


def start_instance_head(config: TrainConfig, datasets: Sequence[Dataset]) -> tuple[INFormer, ModelInfo]:
    """The model of `init` as it is, with its instance head or a new one."""
    folder = locate(str(config.init))
    parent = read_info(folder)
    architecture = parent.architecture.model_copy(update={"instance_width": config.architecture.instance_width})
    if (architecture, parent.size) != (config.architecture, config.size):
        raise InformerError("instance_crops changes nothing but the instance head. Drop size and other architecture.")
    history = list(dict.fromkeys([*parent.training_data, *(item.title for item in datasets)]))
    info = parent.model_copy(update={"architecture": architecture, "training_data": history})
    network = storage.build_network(storage.stored_backbone(folder, parent), info)
    weights = storage.read_weights(folder / storage.WEIGHTS_FILE)
    if architecture != parent.architecture:
        weights = {name: weight for name, weight in weights.items() if not name.startswith("instance_head.")}
    network.load_state_dict(weights, strict=False)
    return network, with_lineage(info.model_copy(update={"licence": config.licence}), parent, datasets)


def _report_classes(before: Sequence[LabelClass], after: Sequence[LabelClass]) -> None:
    """Consumers read ids, not names, so say what becomes of each."""
    old = {plain_name(item.name): item for item in before}
    new = {plain_name(item.name): item for item in after}
    shared = [(old[name], item) for name, item in new.items() if name in old]
    changes = {
        "kept": [f"{item.name} ({item.id})" for was, item in shared if was.id == item.id],
        "renumbered": [f"{item.name} ({was.id} to {item.id})" for was, item in shared if was.id != item.id],
        "new": [f"{item.name} ({item.id})" for name, item in new.items() if name not in old],
        "dropped": [f"{item.name} ({item.id})" for name, item in old.items() if name not in new],
    }
    for change, names in changes.items():
        if before or names:
            log.info("Classes %s: %s.", change, ", ".join(names) or "none")
    road_id = old.get("road", CITYSCAPES["road"]).id
    for name, item in new.items():
        if item.id == road_id and name != "road" and ("road" in old or name.strip() == "background"):
            log.warning(
                "%s gets the id %d, which is road in %s. A planner that reads ids will take it for free road. "
                "Renumber the class list, or have the planner read label_info.",
                item.name,
                road_id,
                "the starting model" if "road" in old else "Cityscapes",
            )


def inherit(weights: dict[str, Tensor], inherited: dict[str, Tensor], parent: ModelInfo, info: ModelInfo) -> None:
    """Copy the parent's weights. Of those with a row for each class, copy the rows of classes that keep their name."""
    old_rows = {plain_name(item.name): row for row, item in enumerate(parent.network_classes)}
    names = [plain_name(item.name) for item in info.network_classes]
    rows = {row: old_rows[name] for row, name in enumerate(names) if name in old_rows}
    group_rows = {
        row: old_rows[GROUP_OF[name]]
        for row, name in enumerate(names)
        if name not in old_rows and GROUP_OF.get(name) in old_rows
    }
    per_class = info.architecture.queries == "per_class"
    if per_class != (parent.architecture.queries == "per_class"):
        raise InformerError(
            f"The starting model has queries: {parent.architecture.queries}. Drop it, or the queries setting."
        )
    if not per_class:
        rows[-1] = -1  # "no object"
    inherited = _with_fuse(inherited, info.architecture.separable)
    for name, weight in weights.items():
        source = inherited.get(name)
        by_class = name.startswith("head.query_decoder.query_" if per_class else "head.query_decoder.class_head.")
        if source is not None and by_class and source.shape[1:] == weight.shape[1:]:
            for new, old in rows.items():
                weight[new] = source[old]
            for new, old in group_rows.items():
                # A truck starts as a kind of car, with enough of its random start to part from it.
                weight[new] = 0.9 * source[old] + 0.45 * weight[new]
        elif source is not None and source.shape == weight.shape:
            weight.copy_(source)
        elif source is not None or not name.startswith(_OPTIONAL):
            raise InformerError(
                f"The starting model does not fit the architecture settings, at {name}. Drop those that change sizes."
            )


def _inherit_updates(updates: nn.ModuleList, inherited: dict[str, Tensor]) -> None:
    """The parent's go to the last layers and the first ranks. New ones start at zero, so the network is the same."""
    count = len(inherited) // 2
    for position, update in enumerate(updates[len(updates) - count :]):
        assert isinstance(update, LowRankUpdate)
        down, up = (inherited[f"{_UPDATES}{position}.{name}"] for name in ("down", "up"))
        update.down.detach()[: len(down)] = down
        update.up.detach()[:, : len(down)] = up


def _with_fuse(weights: dict[str, Tensor], separable: bool) -> dict[str, Tensor]:
    """The finest map's convolution in the wanted form. A separable one starts out equal wherever the map is smooth."""
    if (_DEPTHWISE in weights) == separable:
        return weights
    fuse = weights[_FUSE].float()
    if not separable:
        return weights | {_FUSE: fuse * weights[_DEPTHWISE].float().transpose(0, 1)}
    pointwise = fuse.sum((2, 3), keepdim=True)
    depthwise = (pointwise * fuse).sum(0) / pointwise.square().sum(0)
    return weights | {_FUSE: pointwise, _DEPTHWISE: depthwise[:, None]}
