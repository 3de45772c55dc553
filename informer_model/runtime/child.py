"""Run an `informer` command in another process, where a crash or a large import cannot hurt this one."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from informer_model.core.errors import BackendError, InformerError

_ERROR = "error: "


def package_environment() -> dict[str, str]:
    """The environment in which another Python finds this copy of the package."""
    folder = str(Path(__file__).parents[2])
    if Path(folder).name in ("site-packages", "dist-packages") and folder in sys.path:
        return dict(os.environ)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, (folder, os.environ.get("PYTHONPATH"))))}


def run_child(*arguments: str) -> str:
    """Returns what the command printed. Its own one-line error is raised again here."""
    command = [sys.executable, "-m", "informer_model", *arguments]
    done = subprocess.run(command, env=package_environment(), capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return done.stdout
    last = (done.stderr.strip().splitlines() or ["no message"])[-1]
    if last.startswith(_ERROR):
        raise InformerError(last.removeprefix(_ERROR))
    raise BackendError(f"`informer {arguments[0]}` ended with status {done.returncode} ({last[:300]}).")
