"""YAML that users wrote. Standard library and PyYAML alone, since the launch file reads it too."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from informer_model.core.errors import InformerError


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """`origin` names the text in an error."""
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InformerError(f"{origin} is not valid YAML: {' '.join(str(error).split())[:300]}.") from None


def read_yaml(path: Path) -> Any:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InformerError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
