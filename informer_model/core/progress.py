"""Progress with time left: a bar on a terminal, and an occasional line in a log file."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
_log = logging.getLogger("informer_model")


def track(items: Iterable[Item], description: str, total: int | None = None, initial: int = 0) -> tqdm[Item]:
    """Shown where the package's log level is INFO, as it is under the `informer` command."""
    terminal = sys.stderr.isatty()
    return tqdm(
        items,
        desc=description,
        total=total,
        initial=initial,
        disable=not _log.isEnabledFor(logging.INFO),
        mininterval=0.2 if terminal else 30,
        maxinterval=60,
        smoothing=0.05,
        dynamic_ncols=terminal,
    )
