"""What a test needs beyond pip. Absent on a user's machine it skips; absent in CI it fails."""

import importlib.util
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(present, what):
    if not present:
        if os.environ.get("CI"):
            pytest.fail(f"CI must provide {what}", pytrace=False)
        pytest.skip(f"needs {what}", allow_module_level=True)


def need_module(name):
    need(importlib.util.find_spec(name), f"the Python package {name}")


def real_data():
    folder = Path(os.environ.get("INFORMER_DATA", ROOT.parent / "shared/data"))
    need((folder / "camvid").is_dir(), "real driving data in the folder that INFORMER_DATA names")
    return folder
