"""The text of a class list as rows of index, name and colour. What could be read in two ways is refused."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from informer_model.core.classes import Color, plain_name
from informer_model.core.errors import InformerError

_MAX_LINE, _MAX_LINES = 500, 1000
_GAP = r"[\s,;:=|()\[\]\"']"
_HEX = re.compile(r"(?:#|0x)?(?!facade)([0-9a-f]{6})(?:[0-9a-f]{2})?|#([0-9a-f]{3})", re.I)
_NUMBER = re.compile(r"-?[0-9]{1,5}(?:\.[0-9]*)?")
_TOKEN = re.compile(rf"(?:(?!{_GAP}).)+")
_CVAT_LINE = re.compile(r"(?P<name>[^:]*[^:\d\s][^:]*|\d+(?=:\d+,)):(?P<color>\d+, ?\d+, ?\d+|):[^:\d]*:[^:\d]*")
_TITLE = re.compile(r".*\b(classes|labels|categories|legend|label ?map|(class|label) (list|names))\b.*", re.I)
_COLUMNS = {
    "index": r"((class|label|category|train|pixel|mask) ?)?(id|index|idx|value|number|no|nr)s?|#",
    "name": r"((class|label|category|object) ?)?names?|class(es)?|labels?|category|categories",
    "color": r"((rgba?|hex) ?)?(colou?rs?|rgba?|hex)( ?(rgba?|hex|code))?",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "alpha": "a|alpha",
}
_HOW = "Write `name`, `name 128 64 128` or `3 name #804080`, the same way on every line"


class Line(NamedTuple):
    where: str
    text: str


class Row(NamedTuple):
    where: str
    value: int | None  # in the masks
    name: str
    color: Color | None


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
    return _rows_by_shape(lines)


def _content_lines(text: str, origin: str) -> list[Line]:
    lines: list[Line] = []
    for number, written in enumerate(text.splitlines(), 1):
        where = f"{origin}, line {number}"
        if len(lines) > _MAX_LINES:
            raise InformerError(f"{origin} has over {_MAX_LINES} lines, and a model has at most 255 classes.")
        line = re.sub("[\ufeff\u200b\x1a]", "", written).translate(str.maketrans("“”\u00a0", '"" ')).strip(" ")
        if len(line) > _MAX_LINE or "\0" in line:
            raise InformerError(f"{where} is over {_MAX_LINE} characters, or is no UTF-8 text. {_HOW}.")
        comment = re.match(rf"[\s\"]*(//|sep=.$|#(?![0-9a-fA-F]{{6}}{_GAP}|[,;\t]|[A-Z/0]+[!?][,;\t]|N/A))", line)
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
        words = _TOKEN.findall(line.text)
        if any(map(_is_value, words)):
            continue
        roles = [_role(cell) for cell in _cells(line.text.rstrip(",;\t "), _delimiter(line.text))]
        if "name" in roles and len(roles) > 1:
            return position
        if position == (0 if found is None else found + 1):
            word_roles = [_role(word) for word in re.split(r"[\W_]+", line.text.lower().replace("pixel", "")) if word]
            # A class may well be called `red` or `a`, but a second line is no heading by one word such as `label`.
            headings = None not in word_roles and {"index", "name", "color"} & set(word_roles)
            if (headings and (position == 0 or len(words) > 1)) or _TITLE.fullmatch(plain_name(line.text)):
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
            if not roles[column] and all(_NUMBER.fullmatch("".join(cells[column : column + 1])) for cells in table):
                raise InformerError(
                    f"{header.where}: if {heading!r} holds the masks' values, call it `index`. If not, remove it."
                )
    rows = []
    for line, cells in zip(lines, table, strict=True):
        cell = dict(zip(roles, cells, strict=False))
        if not cell.get("name"):
            raise InformerError(f"{line.where} has no name. {_HOW}.")
        values = _tokens(" ".join(cell.get(channel, "") for channel in channels))
        index = _whole(cell.get("index", ""), line) if "index" in roles else None
        color = _color([token[0] for token in values], line) if values else None
        rows.append(Row(line.where, index, " ".join(cell["name"].split()), color))
    return rows


def _cvat_row(line: Line) -> Row:
    name, color = line.text.split(":")[:2]
    return Row(line.where, None, name.strip(), _color(_TOKEN.findall(color), line) if color else None)


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not re.fullmatch(r"rgba?|-+>?|>|[–—]", token[0], re.I)]


def _is_value(token: str) -> bool:
    return bool(_NUMBER.fullmatch(token) or _HEX.fullmatch(token))


class _Split(NamedTuple):
    """A line's tokens, and how many of them at each end are numbers or colours."""

    line: Line
    tokens: list[re.Match[str]]
    before: int
    after: int

    def name(self, before: int, after: int) -> str:
        own = self.tokens[before : len(self.tokens) - after]
        name = self.line.text[own[0].start() : own[-1].end()]
        if name.count("(") > name.count(")"):
            name += ")"
        return name

    @property
    def bare_name(self) -> str:
        return self.name(self.before, self.after)


def _split(line: Line) -> _Split:
    tokens = _tokens(line.text)
    words = [position for position, token in enumerate(tokens) if not _is_value(token[0])]
    if not words:
        raise InformerError(f"{line.where}: {line.text[:60]!r} has no name. {_HOW}.")
    return _Split(line, tokens, words[0], len(tokens) - 1 - words[-1])


def _rows_by_shape(lines: Sequence[Line]) -> list[Row]:
    """Values that every line has are indices and colours. One that few have is part of a name, as in `30 zone`."""
    splits = [_split(line) for line in lines]
    before, after = min(item.before for item in splits), min(item.after for item in splits)
    _check_numbers_in_names(splits, before, after)
    names = [item.name(before, after) for item in splits]
    spaced = after and not any(re.search(r"[,;:=\t]", item.name(before, after - 1)) for item in splits)
    if len(set(names)) < len(names) and after in (1, 2, 4) and spaced:
        after -= 1  # lane 1, lane 2
    sides = [
        [[token[0] for token in item.tokens[:before]] for item in splits],
        [[token[0] for token in item.tokens[len(item.tokens) - after :]] for item in splits],
    ]
    indices: Sequence[int | None] = []
    colors: Sequence[Color | None] = []
    for side in sides:
        index_at, color_at = _layout(side, lines, bool(indices))
        if (indices and index_at is not None) or (colors and color_at):
            raise InformerError(f"{lines[0].where}: {lines[0].text[:60]!r} has two indices or colours. Keep one.")
        if index_at is not None:
            indices = [_whole(values[index_at], line) for values, line in zip(side, lines, strict=True)]
        if color_at:
            colors = [_color(values[color_at], line) for values, line in zip(side, lines, strict=True)]
    rows = []
    for position, item in enumerate(splits):
        name = item.name(before, after)
        if re.search(r"[,;:#\t]", name) and not (f'"{name}"' in item.line.text and not re.search(r'[\d"]', name)):
            raise InformerError(f"{item.line.where}: cannot read {item.line.text[:60]!r}. {_HOW}.")
        index, color = indices[position] if indices else None, colors[position] if colors else None
        rows.append(Row(item.line.where, index, " ".join(name.split()), color))
    return rows


def _check_numbers_in_names(splits: Sequence[_Split], before: int, after: int) -> None:
    """A title, or a line that lacks its index, would make every other line's index look like a part of its name."""
    numbered = [item for item in splits if (item.before, item.after) != (before, after)]
    series = len({item.bare_name for item in numbered}) < len(numbered)
    indexed = before > 0 and bool(_NUMBER.fullmatch(splits[0].tokens[0][0]))
    for item in numbered:
        extra = (
            item.tokens[before : item.before] + item.tokens[len(item.tokens) - item.after : len(item.tokens) - after]
        )
        position = splits.index(item)
        counts_up = extra[0][0].rstrip(".") in (str(position), str(position + 1))
        could_be_index = not (indexed or series) and (counts_up or 2 * len(numbered) > len(splits))
        if len(extra) > 1 or _HEX.fullmatch(extra[0][0]) or could_be_index:
            odd = next((other for other in splits if other not in numbered), splits[0])
            raise InformerError(
                f"{odd.line.where}: {odd.line.text[:60]!r} is not written like {item.line.text[:60]!r}. "
                "Give all lines an index or a colour, or none, and start a title with #."
            )


def _layout(side: list[list[str]], lines: Sequence[Line], has_index: bool) -> tuple[int | None, slice | None]:
    """Where the index and the colour are, among the values on one side of the names."""
    shape = "".join("c" if _HEX.fullmatch(value) else "n" for value in side[0])
    if shape == "nnnn":
        alphas = {values[3] for values in side}
        is_alpha = len(alphas) == 1 or all(float(alpha) in (0, 1, 255) for alpha in alphas if _NUMBER.fullmatch(alpha))
        firsts = sorted(_whole(values[0], line) for values, line in zip(side, lines, strict=True))
        counted = [first for first in firsts if first != 255]
        counts_up = len(counted) > 1 and counted == list(range(counted[0], counted[0] + len(counted)))
        bracketed = re.search(r"[(\[\"](?:\s*[\d.]+\s*,?){3}[)\]\"]", lines[0].text)
        if has_index or re.search(r"[(\[\"](?:\s*[\d.]+\s*[, ]){3}\s*[\d.]+\s*[)\]\"]", lines[0].text):
            return None, slice(0, 4)
        if is_alpha != counts_up and not bracketed:
            return (None, slice(0, 4)) if is_alpha else (0, slice(1, 4))
        if bracketed and _TOKEN.findall(bracketed[0]) == side[0][1:]:
            return 0, slice(1, 4)
        raise InformerError(
            f"{lines[0].where}: {' '.join(side[0])} may be an index and RGB, or RGBA. Put the index before the name."
        )
    layouts = {
        "": (None, None),
        "n": (0, None),
        "c": (None, slice(0, 1)),
        "nc": (0, slice(1, 2)),
        "cn": (1, slice(0, 1)),
        "nnn": (None, slice(0, 3)),
        "nnnnn": (0, slice(1, 5)),
    }
    if shape not in layouts:
        raise InformerError(f"{lines[0].where}: cannot read {lines[0].text[:60]!r}. {_HOW}.")
    return layouts[shape]


def _whole(text: str, line: Line) -> int:
    if not _NUMBER.fullmatch(text) or not float(text).is_integer():
        raise InformerError(f"{line.where}: {text[:20]!r} is no whole number. {_HOW}.")
    return int(float(text))


def _color(values: Sequence[str], line: Line) -> Color:
    if len(values) == 1 and (match := _HEX.fullmatch(values[0])):
        red, green, blue = bytes.fromhex(match[1] or "".join(digit * 2 for digit in match[2]))
    elif len(values) in (3, 4):
        red, green, blue = (_whole(value, line) for value in values[:3])
    else:
        raise InformerError(f"{line.where}: {' '.join(values)[:40]!r} is no colour. Write 128 64 128 or #804080.")
    if not all(0 <= channel <= 255 for channel in (red, green, blue)):
        raise InformerError(f"{line.where}: the colour {red} {green} {blue} has a value under 0 or over 255.")
    return red, green, blue
