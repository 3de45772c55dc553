"""Whether a stored run or study may go on with the settings that are given now, and on which backbone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from informer_model.core.model_info import SHIPPED, locate
from informer_model.training.config import TrainConfig

CHECKPOINT_FILE = "checkpoint.safetensors"
# These leave the checkpoint as it is. `accumulate` and `checkpointing` are the cures for a full GPU.
_FREE = {
    "out",
    "data_root",
    "workers",
    "save_every",
    "optimize.accumulate",
    "optimize.checkpointing",
    "teaching.cache",
}
# These act after the last step, so they bind only where results of finished runs are kept, as in a study.
_AFTER_TRAINING = {"score", "update_scale", "store", "licence"}
_FIRST_UPDATES = (16, 5)  # the rank and the blocks of `starter` and `fast` up to 0.2.0


def differences(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """The dotted names of the settings that differ."""
    for name, value in now.items():
        if isinstance(value, dict) and isinstance(before.get(name), dict):
            yield from differences(before[name], value, f"{prefix}{name}.")
        elif before.get(name) != value:
            yield prefix + name


def obstacles(before: TrainConfig, now: TrainConfig, has_results: bool = False) -> list[str]:
    """The changed settings that forbid going on. Those newer than a stored config have taken their defaults."""
    free = _FREE if has_results else _FREE | _AFTER_TRAINING
    changed = differences(before.model_dump(), now.model_dump())
    return [name for name in changed if name not in free and name.partition(".")[0] not in free]


def on_its_first_backbone(config: TrainConfig) -> TrainConfig:
    """A run of 0.2.0 that kept a bundled model's updates folded none, even if that model has larger ones now."""
    backbone = config.architecture.backbone
    unchanged = config.fold_updates == "if_changed" and (backbone.low_rank, backbone.low_rank_blocks) == _FIRST_UPDATES
    if not unchanged or not config.init or locate(config.init) not in (SHIPPED["starter"], SHIPPED["fast"]):
        return config
    resumes = (config.out / CHECKPOINT_FILE).exists()
    return config.model_copy(update={"fold_updates": "never" if resumes else "if_reduced"})
