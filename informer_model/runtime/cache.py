"""Graphs and engines derived from models. Any number of processes may share the cache."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from informer_model.core.errors import InformerError, reason
from informer_model.core.files import atomic

log = logging.getLogger(__name__)
Entry = TypeVar("Entry")


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "informer"
    return Path(os.environ.get("INFORMER_CACHE") or default).expanduser()


def fetch(name: str, make: Callable[[Path], None], load: Callable[[Path], Entry]) -> Entry:
    """Load an entry. If it is absent, or `load` refuses it with an InformerError, make it first."""
    path = folder() / name
    try:
        return load(path)  # Writes are atomic, so reading needs no lock and works on a read-only disk.
    except (InformerError, OSError):
        pass
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if path.exists():
                try:
                    return load(path)  # Another process made it while this one waited.
                except InformerError:
                    log.warning("The cached %s is stale or damaged. Making it again.", path)
            with atomic(path) as draft:
                make(draft)
    except OSError as error:
        raise InformerError(
            f"Cannot write to the cache ({reason(error)}). Set INFORMER_CACHE to another folder."
        ) from None
    return load(path)
