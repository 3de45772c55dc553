"""What `informer segment` was asked for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

from informer_model.core.errors import InformerError

Item = TypeVar("Item")


class Outcome(Enum):
    COMPLETE = "complete"
    PARTIAL = "partial"


@dataclass(frozen=True)
class Options:
    topics: Sequence[str] = ()
    outputs: str | None = None  # names with commas between them
    every: int = 1
    shard: str = "0/1"
    overwrite: bool = False

    def chosen_outputs(self, available: Sequence[str], default: Sequence[str]) -> list[str]:
        names = list(default) if self.outputs is None else self.outputs.replace(",", " ").split()
        if not names or not set(names) <= set(available):
            raise InformerError(f"--outputs {self.outputs!r} must be some of {','.join(available)} for this input.")
        return [name for name in available if name in names]

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise InformerError(f"--shard {self.shard!r} is not I/N with I from 0 to N - 1, as in 0/4.")
        return items[int(match[1]) :: int(match[2])]
