"""The text of a class list as rows of index, name and colour. What could be read in two ways is refused."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

from informer_model.core.classes import plain_name
from informer_model.core.errors import InformerError
from informer_model.data.class_shapes import rows_by_shape
from informer_model.data.class_values import (
    GAP,
    HOW,
    NUMBER,
    TOKEN,
    Line,
    Row,
    color_of,
    is_value,
    tokens_of,
    whole_number,
)

_MAX_LINE, _MAX_LINES = 500, 1000
_CVAT_LINE = re.compile(r"(?P<name>[^:]*[^:\d\s][^:]*|\d+(?=:\d+,)):(?P<color>\d+, ?\d+, ?\d+|):[^:\d]*:[^:\d]*")
_TITLE = re.compile(r".*\b(classes|labels|categories|legend|data ?set|label ?map|(class|label) (list|names))\b.*", re.I)
_COLUMNS = {
    "index": r"((class|label|category|train|pixel|mask) ?)?(id|index|idx|value|number|no|nr)s?|#",
    "name": r"((class|label|category|object) ?)?names?|class(es)?|labels?|category|categories",
    "color": r"((rgba?|hex) ?)?(colou?rs?|rgba?|hex)( ?(rgba?|hex|code))?",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "alpha": "a|alpha",
}


def parse_rows(text: str, origin: str) -> list[Row]:
    lines = _content_lines(text, origin)
    if lines and all(_CVAT_LINE.fullmatch(line.text) for line in lines):
        return [_cvat_row(line) for line in lines]
    header = None
    if (start := _header_position(lines)) is not None:
        header, lines = lines[start], lines[start + 1 :]
    if not lines:
        return []
    if header and (rows := _rows_by_column(header, lines)):
        return rows
    if header and re.search(r"\bb(lue)?\W*g(reen)?\W*r(ed)?\b", header.text, re.I):
        raise InformerError(f"{header.where}: colours go in the order red, green, blue. Reorder them.")
    return rows_by_shape(lines)


def _content_lines(text: str, origin: str) -> list[Line]:
    lines: list[Line] = []
    for number, written in enumerate(text.splitlines(), 1):
        where = f"{origin}, line {number}"
        if len(lines) > _MAX_LINES:
            raise InformerError(f"{origin} has over {_MAX_LINES} lines, and a model has at most 255 classes.")
        line = re.sub("[\ufeff\u200b\x1a]", "", written).translate(str.maketrans("“”\u00a0", '"" ')).strip(" ")
        if "\0" in line:
            raise InformerError(f"{where} holds a NUL character. Save the list as UTF-8 text.")
        if len(line) > _MAX_LINE:
            raise InformerError(f"{where} is over {_MAX_LINE} characters. {HOW}.")
        comment = re.match(rf"[\s\"]*(//|```|sep=.$|#(?![0-9a-fA-F]{{6}}{GAP}|[,;\t]|[A-Z/0]+[!?][,;\t]|N/A))", line)
        if re.search(r"[^\s,;:|\"=_-]", line) and not comment:
            lines.append(Line(where, re.sub(r"^\s*[-*•] +| +(#|//) .*", "", line)))
    return lines


def _role(heading: str) -> str | None:
    plain = plain_name(re.sub(r"[-():\"]", " ", heading))
    return next((role for role, pattern in _COLUMNS.items() if re.fullmatch(pattern, plain)), None)


def _cells(text: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]


def _delimiter(text: str) -> str:
    return max(",;\t|", key=text.count)


def _header_position(lines: Sequence[Line]) -> int | None:
    """The last line of the title and the column headings, if the list has any."""
    found = None
    for position, line in enumerate(lines[:6]):
        words = TOKEN.findall(line.text)
        if any(map(is_value, words)):
            continue
        roles = [_role(cell) for cell in _cells(line.text.rstrip(",;\t "), _delimiter(line.text))]
        if "name" in roles and len(roles) > 1:
            return position
        if position == (0 if found is None else found + 1):
            word_roles = [_role(word) for word in re.split(r"[\W_]+", line.text.lower().replace("pixel", "")) if word]
            # One word is a heading only at the top, and only if it is such as `labels`: a class may be called `red`.
            headings = None not in word_roles and (len(word_roles) > 1 or (position == 0 and word_roles == ["name"]))
            if headings or _TITLE.fullmatch(plain_name(line.text)):
                found = position
    return found


def _rows_by_column(header: Line, lines: Sequence[Line]) -> list[Row] | None:
    """A table whose headings say what is where. Other columns, such as notes, are left alone."""
    delimiter = _delimiter(header.text)
    headings = _cells(header.text, delimiter)
    roles = list(map(_role, headings))
    table = [_cells(line.text, delimiter) for line in lines]
    if len(roles) < 2 or "name" not in roles or any(any(cells[len(roles) :]) or len(cells) < 2 for cells in table):
        return None
    if repeated := [heading for heading, role in zip(headings, roles, strict=True) if role and roles.count(role) > 1]:
        raise InformerError(f"{header.where}: the columns {' and '.join(repeated)} mean the same. Keep one of them.")
    channels = ("red", "green", "blue") if "red" in roles else ("color",)
    if "index" not in roles:
        for column, heading in enumerate(headings):
            if not roles[column] and all(NUMBER.fullmatch("".join(cells[column : column + 1])) for cells in table):
                raise InformerError(
                    f"{header.where}: if {heading!r} holds the masks' values, call it `index`. If not, remove it."
                )
    rows = []
    for line, cells in zip(lines, table, strict=True):
        cell = dict(zip(roles, cells, strict=False))
        if not cell.get("name"):
            raise InformerError(f"{line.where} has no name. {HOW}.")
        values = tokens_of(" ".join(cell.get(channel, "") for channel in channels))
        index = whole_number(cell.get("index", ""), line) if "index" in roles else None
        color = color_of([token[0] for token in values], line) if values else None
        rows.append(Row(line.where, index, " ".join(cell["name"].split()), color))
    return rows


def _cvat_row(line: Line) -> Row:
    name, color = line.text.split(":")[:2]
    return Row(line.where, None, name.strip(), color_of(TOKEN.findall(color), line) if color else None)
