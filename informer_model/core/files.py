"""Writes that appear whole or not at all."""

from __future__ import annotations

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from informer_model.core.errors import InformerError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write a file or folder to, and move it into place on success."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            replaced = path.rename(draft.with_name(draft.name + ".old"))
            draft.rename(path)
            shutil.rmtree(replaced)
        else:
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def refuse_existing(path: Path, way_out: str = "Choose another --out, or pass --overwrite") -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InformerError(f"{path} already exists. {way_out}.")


def sha256(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
