"""A data set, from KIND:PATH[:SPLIT] to pairs of image and label files."""

from __future__ import annotations

import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from informer_model.core.classes import LabelClass
from informer_model.core.errors import InformerError, reason
from informer_model.core.pixels import Pixels, size_of
from informer_model.core.sizes import format_size
from informer_model.data.class_list import read_class_list
from informer_model.data.label_sets import LabelSet
from informer_model.data.layouts import LAYOUTS, Layout
from informer_model.media.images import list_images, read_rgb

CLASS_LISTS = ("classes.txt", "classes.csv")
_ACDC_CONDITIONS = ("fog", "night", "rain", "snow")
_SYNTHIA_FRAMES, _SYNTHIA_TRAIN_FRAMES = 9400, 6580


class Pair(NamedTuple):
    image: Path
    labels: Path


class LabelledFrame(NamedTuple):
    image: Pixels
    labels: Pixels  # positions in the label set's meanings
    unknown_values: list[str]


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: str
    split: str
    pairs: list[Pair]
    label_set: LabelSet
    unpaired: list[Path] = field(default_factory=list)
    own_classes: list[LabelClass] | None = None
    held_out: bool = False
    drives: dict[Pair, str] = field(default_factory=dict)  # the log that each frame is from, where that is known
    terms: str | None = None  # where the set itself states them

    @property
    def title(self) -> str:
        """A name without this machine's folders, for a model that may be published."""
        return f"{self.kind} {self.split}".removesuffix(" .") + ", held out" * self.held_out

    def read(self, pair: Pair) -> LabelledFrame:
        # Labelling tools show photos upright; the public sets label the pixels as stored.
        image = read_rgb(pair.image, upright=self.kind == "folder")
        labels, unknown = self.label_set.read(pair.labels)
        if size_of(image) != size_of(labels):
            raise InformerError(
                f"{pair.image} is {format_size(size_of(image))}, but its labels are {format_size(size_of(labels))}."
            )
        return LabelledFrame(image, labels, unknown)


def open_dataset(name: str, base: Path = Path(), training: bool = False) -> Dataset:
    """`name` is KIND:PATH[:SPLIT], with PATH relative to `base`."""
    kind, _, rest = name.partition(":")
    if kind not in LAYOUTS or not rest:
        raise InformerError(f"Data {name!r} is not KIND:PATH[:SPLIT], with KIND one of {', '.join(LAYOUTS)}.")
    path, _, split = rest.rpartition(":") if ":" in rest and not (base / rest).exists() else (rest, "", "")
    root, layout = base.expanduser() / Path(path).expanduser(), LAYOUTS[kind]
    if not root.is_dir():
        raise InformerError(f"{name}: the folder {root} does not exist. {_contents(root.parent)}")
    if kind == "folder" and not split and (root / "images").is_dir() and not (root / "images/train").is_dir():
        split = "."
    usual = layout.train_split if training else layout.test_split
    split = f"{split}/{usual}" if kind == "acdc" and split in _ACDC_CONDITIONS else split or usual
    if kind == "mapillary":
        split = {"train": "training", "val": "validation"}.get(split, split)

    images = _by_key(name, _folders(name, root, layout.images, split), layout, labels=False)
    labels = _by_key(name, _folders(name, root, layout.labels, split), layout, labels=True)
    keys = sorted(images.keys() | labels.keys())
    if kind in ("gta5", "synthia") and split != "all":
        numbers = _gta5_split(root, split) if kind == "gta5" else _synthia_split(split)
        keys = [key for key in keys if key.isdecimal() and int(key) in numbers]
    pairs = [Pair(images[key], labels[key]) for key in keys if key in images and key in labels]
    if not pairs:
        found = ", ".join(
            f"{len(files)} {what}" + "".join(f" such as {path.name}" for path in list(files.values())[:1])
            for what, files in (("images", images), ("label files", labels))
        )
        raise InformerError(f"{name}: no image of split {split!r} has a label file of the same name. Found {found}.")
    unpaired = [images.get(key) or labels[key] for key in keys if (key in images) != (key in labels)]
    classes, label_set = (None, layout.label_set) if layout.label_set else read_class_list(_class_list(name, root))
    return Dataset(name, kind, split, pairs, label_set, unpaired, classes)


def _contents(folder: Path) -> str:
    if not folder.is_dir():
        return "Check the path."
    names = sorted(path.name + "/" * path.is_dir() for path in folder.iterdir() if not path.name.startswith("."))
    return f"{folder} holds {', '.join(names[:12]) or 'nothing'}{', ...' * (len(names) > 12)}."


def _folders(name: str, root: Path, patterns: tuple[str, ...], split: str) -> list[Path]:
    conditions: tuple[str, ...] = _ACDC_CONDITIONS
    if "{condition}" in patterns[0] and "/" in split:
        condition, _, split = split.partition("/")
        conditions = (condition,)
    for pattern in patterns:
        candidates = {root / pattern.format(split=split, condition=condition) for condition in conditions}
        if found := sorted(filter(Path.is_dir, candidates)):
            return found
    wanted = " or ".join(dict.fromkeys(f"{Path(item.format(split=split, condition='*'))}/" for item in patterns))
    raise InformerError(f"{name}: looked for {wanted}. {_contents(root)}")


def _by_key(name: str, folders: list[Path], layout: Layout, labels: bool) -> dict[str, Path]:
    suffix = layout.label_suffix if labels else layout.image_suffix
    found = defaultdict(list)
    for folder in folders:
        for path in list_images(folder):
            if path.stem.endswith(suffix):
                # Masks may themselves be called x_mask beside an image x_mask, so both sides drop the suffix.
                stem = path.stem.removesuffix(suffix).removesuffix(layout.optional_label_suffix)
                found[str(path.parent.relative_to(folder) / stem)].append(path)
    for paths in found.values():
        if len(paths) > 1:
            raise InformerError(f"{name}: {paths[0]} and {paths[1]} have the same name. Keep one of them.")
    return {key: paths[0] for key, paths in found.items()}


def _class_list(name: str, root: Path) -> Path:
    for file_name in CLASS_LISTS:
        if (root / file_name).is_file():
            return root / file_name
    raise InformerError(f"{name}: looked for {' or '.join(CLASS_LISTS)}, one class on each line. {_contents(root)}")


def _gta5_split(root: Path, split: str) -> set[int]:
    from scipy.io import loadmat

    if split not in ("train", "val", "test"):
        raise InformerError(f"gta5 has the splits train, val, test and all, not {split!r}.")
    try:
        return set(loadmat(str(root / "split.mat"))[f"{split}Ids"].ravel().tolist())
    except Exception as error:  # SciPy raises many types on a damaged file.
        raise InformerError(
            f"Cannot read the {split} split from {root / 'split.mat'} ({reason(error)}). "
            "Copy that file from the data set's read_mapping.zip, or use the split `all`."
        ) from None


def _synthia_split(split: str) -> set[int]:
    """SYNTHIA has no official split. This one has RobustNet's sizes, but not its frames."""
    if split not in ("train", "val"):
        raise InformerError(f"synthia has the splits train, val and all, not {split!r}.")
    rng = random.Random(0)
    numbers = sorted(range(_SYNTHIA_FRAMES), key=lambda _: rng.random())
    return set(numbers[:_SYNTHIA_TRAIN_FRAMES] if split == "train" else numbers[_SYNTHIA_TRAIN_FRAMES:])
