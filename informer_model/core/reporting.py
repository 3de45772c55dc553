"""How every command logs and fails."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from informer_model.core.errors import InformerError, reason

PARTIAL = 3  # exit status: some of the input was done, and some was not
INTERRUPTED = 130


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        with suppress(OSError):  # A closed pipe or a full disk must not hide the error that is being reported.
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def log_to_stderr() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("informer_model")
    log.handlers, log.propagate = [_AboveProgressBars()], False
    log.setLevel(logging.INFO)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except InformerError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {reason(error)}. Check the path, its permissions and the free space.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
