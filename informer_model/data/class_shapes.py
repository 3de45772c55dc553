"""A class list without headings: what is index, name and colour is told by comparing its lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from informer_model.core.classes import IGNORE, Color
from informer_model.core.errors import InformerError
from informer_model.data.class_values import (
    HEX,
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


class _Split(NamedTuple):
    """A line's tokens, and how many of them at each end are numbers or colours."""

    line: Line
    tokens: list[re.Match[str]]
    before: int
    after: int

    def name(self, before: int, after: int) -> str:
        own = self.tokens[before : len(self.tokens) - after]
        name = self.line.text[own[0].start() : own[-1].end()]
        for opening, closing in (("(", ")"), ("[", "]")):  # which were taken for gaps
            if name.count(opening) > name.count(closing):
                name += closing
        return name

    @property
    def bare_name(self) -> str:
        return self.name(self.before, self.after)


def _split(line: Line) -> _Split:
    tokens = tokens_of(line.text)
    words = [position for position, token in enumerate(tokens) if not is_value(token[0])]
    if not words:
        raise InformerError(f"{line.where}: {line.text[:60]!r} has no name. {HOW}.")
    return _Split(line, tokens, words[0], len(tokens) - 1 - words[-1])


def rows_by_shape(lines: Sequence[Line]) -> list[Row]:
    """Values that every line has are indices and colours. One that few have is part of a name, as in `30 zone`."""
    if not all(any(HEX.fullmatch(token[0]) for token in tokens_of(line.text)) for line in lines):
        lines = [_spelled_out(line) for line in lines]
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
            indices = [whole_number(values[index_at], line) for values, line in zip(side, lines, strict=True)]
        if color_at:
            colors = [color_of(values[color_at], line) for values, line in zip(side, lines, strict=True)]
    rows = []
    for position, item in enumerate(splits):
        name = item.name(before, after)
        if re.search(r"[,;:#\t]", name) and not (f'"{name}"' in item.line.text and not re.search(r'[\d"]', name)):
            raise InformerError(f"{item.line.where}: cannot read {item.line.text[:60]!r}. {HOW}.")
        index, color = indices[position] if indices else None, colors[position] if colors else None
        rows.append(Row(item.line.where, index, " ".join(name.split()), color))
    return rows


def _check_numbers_in_names(splits: Sequence[_Split], before: int, after: int) -> None:
    """A title, or a line that lacks its index, would make every other line's index look like a part of its name."""
    numbered = [item for item in splits if (item.before, item.after) != (before, after)]
    series = len({item.bare_name for item in numbered}) < len(numbered)
    indexed = before > 0 and bool(NUMBER.fullmatch(splits[0].tokens[0][0]))
    for item in numbered:
        extra = (
            item.tokens[before : item.before] + item.tokens[len(item.tokens) - item.after : len(item.tokens) - after]
        )
        position = splits.index(item)
        counts_up = extra[0][0].rstrip(".") in (str(position), str(position + 1))
        lone_ending = len(numbered) == 1 and item.after > after
        suspect = (counts_up and not lone_ending) or 2 * len(numbered) > len(splits)
        could_be_index = suspect and not (indexed or series)
        if len(extra) > 1 or HEX.fullmatch(extra[0][0]) or could_be_index:
            odd = next((other for other in splits if other not in numbered), splits[0])
            raise InformerError(
                f"{odd.line.where}: {odd.line.text[:60]!r} is not written like {item.line.text[:60]!r}. "
                "Give all lines an index or a colour, or none, and start a title with #."
            )


def _layout(side: list[list[str]], lines: Sequence[Line], has_index: bool) -> tuple[int | None, slice | None]:
    """Where the index and the colour are, among the values on one side of the names."""
    shape = "".join("c" if HEX.fullmatch(value) else "n" for value in side[0])
    if shape == "nnnn":
        return (None, slice(0, 4)) if has_index or _is_rgba(side, lines) else (0, slice(1, 4))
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
        raise InformerError(f"{lines[0].where}: cannot read {lines[0].text[:60]!r}. {HOW}.")
    return layouts[shape]


def _is_rgba(side: list[list[str]], lines: Sequence[Line]) -> bool:
    """Or else the four numbers are an index and RGB."""
    for group in re.findall(r"[(\[\"]([\d.,\s]+)[)\]\"]", lines[0].text):
        if TOKEN.findall(group) in (side[0], side[0][1:]):
            return len(TOKEN.findall(group)) == 4
    alphas = {values[3] for values in side if values[:3] != ["0"] * 3}
    like_alpha = len(alphas) == 1 and alphas != {"0"}
    firsts = sorted({whole_number(values[0], line) for values, line in zip(side, lines, strict=True)} - {IGNORE})
    like_indices = len(firsts) > max(1, len(side) - 2) and firsts[-1] - firsts[0] < len(firsts)
    if like_alpha == like_indices:
        raise InformerError(
            f"{lines[0].where}: {' '.join(side[0])} may be an index and RGB, or RGBA. Put the index before the name."
        )
    return like_alpha


def _spelled_out(line: Line) -> Line:
    """With a hexadecimal colour at its end as three numbers, for a list that mixes the two."""
    last = tokens_of(line.text)[-1:]
    if not (last and HEX.fullmatch(last[0][0])):
        return line
    return line._replace(text=line.text[: last[0].start()] + " ".join(map(str, color_of([last[0][0]], line))))
