"""Tell bags from other files, and find them in a folder."""

from __future__ import annotations

import logging
import re
from pathlib import Path

BAG_SUFFIXES = (".bag", ".mcap", ".db3", ".active")


def split_files(folder: Path) -> list[Path]:
    """The files that the recorder names after their folder, in order. Its metadata comes only at a clean end."""
    pattern = re.compile(rf"{re.escape(folder.resolve().name)}_(\d+)\.(mcap|db3)")
    numbered = {int(match[1]): path for path in folder.iterdir() if (match := pattern.fullmatch(path.name))}
    for number, path in list(numbered.items()):
        if number < max(numbered):  # Name the first file of any gap, so that its absence is noticed.
            numbered.setdefault(number + 1, path.with_stem(f"{folder.resolve().name}_{number + 1}"))
    return [numbered[number] for number in sorted(numbered)]


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in BAG_SUFFIXES
    if (path / "metadata.yaml").is_file() and b"rosbag2_bagfile_information" in (path / "metadata.yaml").read_bytes():
        return True
    parts = split_files(path)
    return bool(parts) and {item for item in path.iterdir() if item.suffix in BAG_SUFFIXES} <= set(parts)


def find_bags(path: Path, without: Path | None = None) -> list[Path]:
    """`path` itself if it is a bag, or else every bag below it, except below `without`."""
    if is_bag(path):
        return [path]
    children = sorted(path.iterdir()) if path.is_dir() else []
    found = []
    for child in children:
        try:
            if not child.name.startswith(".") and child.resolve() != without:
                found += find_bags(child, without)
        except PermissionError:  # such as a disk's lost+found
            logging.getLogger(__name__).warning("Skipping %s, which this user may not read.", child)
    return found


def stored_bytes(bag: Path) -> int:
    return sum(path.stat().st_size for path in (bag.iterdir() if bag.is_dir() else [bag]))
