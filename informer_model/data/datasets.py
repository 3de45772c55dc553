"""A data set, from KIND:PATH[:SPLIT] to pairs of image and label files."""

from __future__ import annotations

import random
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from informer_model.core.classes import LabelClass
from informer_model.core.errors import InformerError, reason
from informer_model.core.lineage import stated_origin
from informer_model.core.pixels import Pixels, resize_image, size_of
from informer_model.core.sizes import Size, format_size
from informer_model.data import cityscapes
from informer_model.data.archives import unpack
from informer_model.data.class_list import read_class_list
from informer_model.data.cvat import restore_classes
from informer_model.data.exports.export import Request
from informer_model.data.exports.folder import inner_folder, open_export, stated_terms
from informer_model.data.frame_list import FRAME_LIST, SENT_CLASSES, frame_key, read_frame_list
from informer_model.data.label_sets import Instances, LabelSet
from informer_model.data.layouts import ACDC_CONDITIONS, LAYOUTS
from informer_model.data.pairing import Pair, contents
from informer_model.media.images import read_rgb

_SYNTHIA_FRAMES, _SYNTHIA_TRAIN_FRAMES = 9400, 6580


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
    cities: dict[Pair, str] = field(default_factory=dict)
    terms: str | None = None  # where the set itself states them
    folder_name: str = ""
    aspect: float | None = None  # of the original frames, where a copy has stretched them
    copy: str = ""  # how this copy differs from the publishers' own
    origin: str | None = None  # where this copy came from

    @property
    def title(self) -> str:
        """A name without this machine's folders, for a model that may be published."""
        title = f"{self.kind} {self.split}".removesuffix(" .") + (f" ({self.copy})" if self.copy else "")
        return f"{title}, held out" if self.held_out else title

    def read(self, pair: Pair) -> LabelledFrame:
        # Labelling tools show photos upright; the public sets label the pixels as stored.
        image = read_rgb(pair.image, upright=self.kind == "folder")
        if self.aspect:
            image = resize_image(image, Size(round(self.aspect * len(image)), len(image)))
        labels, unknown = self.label_set.read(pair.labels, size_of(image))
        if size_of(image) != size_of(labels):
            raise InformerError(
                f"{pair.image} is {format_size(size_of(image))}, but its labels are {format_size(size_of(labels))}."
            )
        return LabelledFrame(image, labels, unknown)

    def read_instances(self, pair: Pair, size: Size) -> Instances | None:
        """A number for each object, and 0 for none or a crowd. None if the set has no instances.

        `size` is that of the frame's labels. The numbers are in no order, and may have gaps.
        """
        if self.kind == "cityscapes" and pair.labels.stem.endswith("_labelIds"):
            return cityscapes.read_instance_file(pair.labels, size)
        return self.label_set.read_instances(pair.labels, size)


def open_dataset(name: str, base: Path = Path(), training: bool = False) -> Dataset:
    """`name` is KIND:PATH[:SPLIT], with PATH relative to `base`."""
    kind, _, rest = name.partition(":")
    if kind not in LAYOUTS or not rest:
        raise InformerError(f"Data {name!r} is not KIND:PATH[:SPLIT], with KIND one of {', '.join(LAYOUTS)}.")
    path, _, split = rest.rpartition(":") if ":" in rest and not (base / rest).exists() else (rest, "", "")
    root = base.expanduser() / Path(path).expanduser()
    if not (root.is_dir() or (kind == "folder" and root.is_file())):
        problem = f"{root} is a file, so unpack it" if root.is_file() else f"the folder {root} does not exist"
        raise InformerError(f"{name}: {problem}. {contents(root.parent)}")
    return replace(_open_layout(name, kind, root, split, training), origin=stated_origin(root))


def _open_layout(name: str, kind: str, root: Path, split: str, training: bool) -> Dataset:
    layout = LAYOUTS[kind]
    usual = layout.train_split if training else layout.test_split
    if layout.label_set is None:
        return _open_own(name, root, split, usual)
    if kind == "cityscapes" and (root / cityscapes.POLYGON_SETTINGS).is_file():
        return _open_cityscapes_polygons(name, root, split or usual)
    split = f"{split}/{usual}" if kind == "acdc" and split in ACDC_CONDITIONS else split or usual
    if kind == "mapillary":
        split = {"train": "training", "val": "validation"}.get(split, split)
    files = layout.files(name, root, split)
    if kind in ("gta5", "synthia") and split != "all":
        numbers = _gta5_split(root, split) if kind == "gta5" else _synthia_split(split)
        files = files.only(key for key in files.images | files.labels if key.isdecimal() and int(key) in numbers)
    pairs = files.pairs(name)
    cities = cityscapes.cities(pairs) if kind == "cityscapes" else {}
    return Dataset(name, kind, split, pairs, layout.label_set, files.unpaired(), cities=cities)


def _open_cityscapes_polygons(name: str, root: Path, split: str) -> Dataset:
    files, labels = cityscapes.polygon_files(name, root, split), cityscapes.polygon_labels(root)
    pairs = files.pairs(name)
    cities, copy = cityscapes.cities(pairs), "a copy as YOLO polygons"
    return Dataset(name, "cityscapes", split, pairs, labels, files.unpaired(), cities=cities, aspect=2, copy=copy)


def _open_own(name: str, given: Path, split: str, usual: str) -> Dataset:
    """A `folder` set: our own layout or a labelling tool's, zipped or not."""
    root = inner_folder(unpack(given) if given.is_file() else given)
    # An export in or below the folder that `informer select` wrote is tied to the frames that were picked.
    homes = [folder for folder in (root, given.absolute().parent) if (folder / FRAME_LIST).is_file()]
    home = homes[0] if homes else None
    logs = {frame_key(row.image): row.log for row in read_frame_list(home / FRAME_LIST)} if home else {}

    request = Request(name, root, split, usual, home / "images" if home and logs else None)
    files, classes, label_set = open_export(request)
    pairs = files.pairs(name)
    drives = {pair: logs[frame_key(pair.image)] for pair in pairs if frame_key(pair.image) in logs}
    if home and home != root and drives and (home / SENT_CLASSES).is_file():
        classes, label_set = restore_classes(name, classes, label_set, read_class_list(home / SENT_CLASSES)[0])
    return Dataset(
        name,
        "folder",
        files.split,
        pairs,
        label_set,
        files.unpaired(),
        classes,
        drives=drives,
        terms=stated_terms(root),
        folder_name=given.resolve().name,
    )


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
