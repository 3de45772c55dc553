"""Tables that read well in a terminal and paste into Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence


def plain_text(text: str) -> str:
    """One line without markup or a terminal's control codes, whatever users called their classes and folders."""
    line = re.sub(r"[\x00-\x1f\x7f-\x9f]", "\ufffd", " ".join(text.split()))
    return re.sub(r"[\\|<>\[\]*`&]", r"\\\g<0>", line)


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    cells = [list(map(plain_text, row)) for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
