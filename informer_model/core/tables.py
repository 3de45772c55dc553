"""Tables that read well in a terminal and paste into Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Cells are plain text, whatever users called their classes and folders."""
    cells = [[re.sub(r"[\\|<>\[\]*`&]", r"\\\g<0>", " ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
