"""frames.csv: where each frame that `informer select` picked came from."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from informer_model.core.errors import InformerError, reason
from informer_model.data.class_list import read_text

FRAME_LIST = "frames.csv"
SENT_CLASSES = "classes.csv"  # beside it: the classes that were sent for labelling, with their ids
_MAX_BYTES = 100 << 20


class FrameRow(NamedTuple):
    image: str  # its name in images/
    log: str
    topic: str
    stamp: str  # in seconds; empty for an image file
    frame: str  # its number in the log, or the image file's name
    reason: str


def write_frame_list(path: Path, rows: Sequence[FrameRow]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(FrameRow._fields)
        # A spreadsheet would run a cell that starts like a formula.
        table.writerows([re.sub(r"^(?=[=+@\t\r]|-(?![\d.]+$))", "'", cell) for cell in row] for row in rows)


def read_frame_list(path: Path) -> list[FrameRow]:
    """Nothing if the file is absent, or is some other table of that name."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        heading = file.readline(1000).lower()
    if not all(column in heading for column in (b"image", b"log")):
        return []
    delimiter = max(",;\t", key=lambda mark: heading.count(mark.encode()))
    try:
        columns, *rows = csv.reader(
            io.StringIO(read_text(path, _MAX_BYTES)), delimiter=delimiter, skipinitialspace=True
        )
    except csv.Error as error:
        raise InformerError(f"Cannot read {path} ({reason(error)}). Restore it, or move it away.") from None
    records = [dict(zip((name.strip().lower() for name in columns), row, strict=False)) for row in rows]
    listed = [
        FrameRow(*(record.get(name, "").strip().removeprefix("'") for name in FrameRow._fields)) for record in records
    ]
    return [row for row in listed if row.image and row.log]


def frame_key(image: str | Path) -> str:
    """What stays of an image's name on its way through a labelling tool. Roboflow makes a.png a_png.rf.HASH.jpg."""
    return re.sub(r"_(png|jpe?g)\.rf\.\w+$", "", Path(image).stem)
