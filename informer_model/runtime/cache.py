"""Graphs and engines derived from models. Any number of processes may share the cache."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from informer_model.core.errors import InformerError, reason
from informer_model.core.files import atomic
from informer_model.runtime.backend import OutOfMemory

log = logging.getLogger(__name__)
Entry = TypeVar("Entry")


def folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "informer"
    return Path(os.environ.get("INFORMER_CACHE") or default).expanduser()


@contextmanager
def _locked(path: Path, while_waiting: Callable[[], None]) -> Iterator[None]:
    lock = FileLock(f"{path}.lock")
    while not lock.is_locked:
        while_waiting()
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()


def fetch(
    name: str,
    make: Callable[[Path], object],
    load: Callable[[Path], Entry],
    while_waiting: Callable[[], None] = lambda: None,
) -> Entry:
    """Load an entry. If it is absent, or `load` refuses it with an InformerError, make it first.

    While another process is making it, `while_waiting` may raise to give up.
    """
    path = folder() / name
    try:
        return load(path)  # Writes are atomic, so reading needs no lock and works on a read-only disk.
    except OutOfMemory:
        raise
    except (InformerError, OSError):
        pass
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(path, while_waiting):
            if path.exists():
                try:
                    return load(path)  # Another process made it while this one waited.
                except OutOfMemory:
                    raise
                except InformerError:
                    log.warning("The cached %s is stale or damaged. Making it again.", path)
            with atomic(path) as draft:
                make(draft)
    except OSError as error:
        raise InformerError(
            f"Cannot write to the cache ({reason(error)}). Set INFORMER_CACHE to another folder."
        ) from None
    return load(path)
