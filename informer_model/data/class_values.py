"""The numbers and colours on a line of a class list."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from informer_model.core.classes import Color
from informer_model.core.errors import InformerError

GAP = r"[\s,;:=|()\[\]\"']"
HEX = re.compile(r"(?:#|0x)?(?!facade)([0-9a-f]{6})(?:[0-9a-f]{2})?|#([0-9a-f]{3})", re.I)
NUMBER = re.compile(r"-?[0-9]{1,5}(?:\.[0-9]*)?")
TOKEN = re.compile(rf"(?:(?!{GAP}).)+")
_FILLER = re.compile(r"rgba?\(|(-+>?|[>–—])(\s|$)", re.I)
HOW = "Write `name`, `name 128 64 128` or `3 name #804080`, the same way on every line"


class Line(NamedTuple):
    where: str
    text: str


class Row(NamedTuple):
    where: str
    value: int | None  # in the masks
    name: str
    color: Color | None


def tokens_of(text: str) -> list[re.Match[str]]:
    """Without the dashes and arrows between them, and the `rgb` of `rgb(1, 2, 3)`."""
    return [token for token in TOKEN.finditer(text) if not _FILLER.match(text, token.start())]


def is_value(token: str) -> bool:
    return bool(NUMBER.fullmatch(token) or HEX.fullmatch(token))


def whole_number(text: str, line: Line) -> int:
    if not NUMBER.fullmatch(text) or not float(text).is_integer():
        raise InformerError(f"{line.where}: {text[:20]!r} is no whole number. {HOW}.")
    return int(float(text))


def color_of(values: Sequence[str], line: Line) -> Color:
    if len(values) == 1 and (match := HEX.fullmatch(values[0])):
        red, green, blue = bytes.fromhex(match[1] or "".join(digit * 2 for digit in match[2]))
    elif len(values) in (3, 4):
        red, green, blue = (whole_number(value, line) for value in values[:3])
    else:
        raise InformerError(f"{line.where}: {' '.join(values)[:40]!r} is no colour. Write 128 64 128 or #804080.")
    if not all(0 <= channel <= 255 for channel in (red, green, blue)):
        raise InformerError(f"{line.where}: the colour {red} {green} {blue} has a value under 0 or over 255.")
    return red, green, blue
