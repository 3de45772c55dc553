"""The class list of a `folder` data set: on each line an optional index, a name and an optional colour."""

from __future__ import annotations

import re
from pathlib import Path

from informer_model.core.classes import CITYSCAPES, IGNORE, Color, LabelClass, spare_color
from informer_model.core.errors import InformerError
from informer_model.data.label_sets import LabelSet, pack

IGNORED_NAME = "ignore"
_GAP = r"[\s,;:]+"
_LINE = re.compile(
    rf"(?:(?P<index>\d{{1,5}}){_GAP})?(?P<name>[^\W\d][^,;:#\t]*?)"
    rf"(?:{_GAP}(?:#(?P<hex>[0-9a-fA-F]{{6}})|(?P<rgb>\d{{1,3}}{_GAP}\d{{1,3}}{_GAP}\d{{1,3}})))?"
)
_HEADER = re.compile(rf"(?:(?:id|index|name|class|classes|label|colou?r|r|g|b|red|green|blue)(?:{_GAP}|_|$))+", re.I)


def _parse_line(line: str, where: str) -> tuple[int | None, str, Color | None]:
    match = _LINE.fullmatch(line)
    if not match:
        raise InformerError(f"{where}: cannot read {line[:60]!r}. Write `name`, `name 128 64 128` or `3 name #804080`.")
    color = None
    if match["hex"] or match["rgb"]:
        red, green, blue = bytes.fromhex(match["hex"]) if match["hex"] else map(int, re.split(_GAP, match["rgb"]))
        color = red, green, blue
        if max(color) > 255:
            raise InformerError(f"{where}: the colour {match['rgb']} has a value over 255.")
    return int(match["index"]) if match["index"] else None, " ".join(match["name"].split()), color


def read_class_list(path: Path) -> tuple[list[LabelClass], LabelSet]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InformerError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    lines = [
        (number, line.replace('"', "").strip().strip(",;: \t")) for number, line in enumerate(text.splitlines(), 1)
    ]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if lines and _HEADER.fullmatch(lines[0][1]) and lines[0][1].lower() not in ("red", "green", "blue"):
        del lines[0]
    rows = [(f"{path}, line {number}", *_parse_line(line, f"{path}, line {number}")) for number, line in lines]

    classes: list[LabelClass] = []
    ids: dict[int, int] = {}
    colors: dict[int, int] = {}
    for position, (where, index, name, color) in enumerate(rows):
        # A title line would otherwise pass for a class and shift every index.
        if (index is None, color is None) != (rows[-1][1] is None, rows[-1][3] is None):
            raise InformerError(
                f"{where}: {name!r} differs from the last line. Give all an index or a colour, or none."
            )
        index = position if index is None else index
        ignored = name.lower() == IGNORED_NAME
        if index in ids or (color and pack(color) in colors) or any(item.name == name for item in classes):
            raise InformerError(f"{where}: {name!r} repeats the index, name or colour of an earlier line.")
        if index >= IGNORE and not ignored:
            raise InformerError(f"{where}: {name!r} has index {index}. Classes go from 0 to {IGNORE - 1}.")
        ids[index] = IGNORE if ignored else len(classes)
        if color:
            colors[pack(color)] = ids[index]
        if not ignored:
            shown = color or (CITYSCAPES[name].color if name in CITYSCAPES else spare_color(index))
            classes.append(LabelClass(id=index, name=name, color=shown))
    if len(classes) < 2:
        raise InformerError(f"{path} lists {len(classes)} classes. Write at least two, one on each line.")
    meanings = tuple((item.name,) for item in classes)
    return classes, LabelSet(meanings, {IGNORE: IGNORE} | ids, colors, prefers_colors=bool(colors))
