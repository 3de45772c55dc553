"""The one rule for whether a stored run or study may go on with the settings that are given now."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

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
