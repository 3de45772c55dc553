"""Things cut out of photographs, to paste onto roads as obstacles."""

from __future__ import annotations

import contextlib
import io
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from informer_model.core.errors import InformerError, reason
from informer_model.core.lineage import stated_origin
from informer_model.core.pixels import Pixels
from informer_model.data.pairing import by_key, contents
from informer_model.media.images import open_image, read_rgb

if TYPE_CHECKING:
    from pycocotools.coco import COCO

# COCO's kinds that have a class of their own, or are mostly part of another.
_NAMED = {"person", "bicycle", "car", "motorcycle", "bus", "train", "truck", "traffic light", "stop sign"}
_NAMED |= {"parking meter", "potted plant", "dining table", "tie"}
_MIN_AREA = 1200
_HELD_OUT_ONE_IN = 5


class Cutout(NamedTuple):
    image: Pixels
    mask: Pixels  # 1 on the thing


@dataclass(frozen=True)
class Cutouts:
    title: str
    readers: list[Callable[[], Cutout]]
    origin: str | None = None


def open_cutouts(name: str, base: Path = Path(), held_out: bool = False) -> Cutouts:
    """`name` is coco:PATH or pets:PATH. A fifth of COCO's kinds are held out, to score on things never seen."""
    kind, _, path = name.partition(":")
    root = base.expanduser() / Path(path).expanduser()
    if kind not in ("coco", "pets") or not path:
        raise InformerError(f"Cut-outs {name!r} are not coco:PATH or pets:PATH.")
    readers = _coco(root, held_out) if kind == "coco" else _pets(name, root)
    if not readers:
        wanted = "annotations/instances_*.json beside their images" if kind == "coco" else "images and their trimaps"
        raise InformerError(f"{name}: looked for {wanted}. {contents(root)}")
    return Cutouts(f"{kind} cut-outs", readers, stated_origin(root))


def _coco(root: Path, held_out: bool) -> list[Callable[[], Cutout]]:
    from pycocotools.coco import COCO

    readers: list[Callable[[], Cutout]] = []
    for path in sorted(root.glob("annotations/instances_*.json")):
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # It prints its progress.
                coco = COCO(str(path))
            for item in coco.anns.values():
                kind = coco.cats[item["category_id"]]["name"]
                image = root / path.stem.removeprefix("instances_") / coco.imgs[item["image_id"]]["file_name"]
                usable = kind not in _NAMED and not item["iscrowd"] and item["area"] >= _MIN_AREA and image.is_file()
                if usable and (zlib.crc32(kind.encode()) % _HELD_OUT_ONE_IN == 0) == held_out:
                    readers.append(partial(_read_coco, image, coco, item))
        except (ValueError, LookupError, TypeError, AssertionError) as error:
            raise InformerError(f"{path} holds no COCO instances ({reason(error)}).") from None
    return readers


def _read_coco(image: Path, coco: COCO, annotation: Mapping[str, object]) -> Cutout:
    return _trimmed(image, coco.annToMask(annotation))


def _pets(name: str, root: Path) -> list[Callable[[], Cutout]]:
    """The Oxford-IIIT pets as their publishers lay them out, or in train/images and train/masks."""
    for images, trimaps in (("images", "annotations/trimaps"), ("train/images", "train/masks")):
        if (root / images).is_dir() and (root / trimaps).is_dir():
            photos, outlines = by_key(name, [root / images]), by_key(name, [root / trimaps])
            return [partial(_read_pet, photos[key], outlines[key]) for key in sorted(photos.keys() & outlines.keys())]
    return []


def _read_pet(image: Path, trimap: Path) -> Cutout:
    """A trimap's three values are the pet, the background, and a wide band in which the outline runs."""
    values = np.asarray(open_image(trimap).getchannel(0))
    pet, background = (values == values.min() + step for step in (0, 1))
    to_pet, to_background = (
        cv2.distanceTransform((~part).astype(np.uint8), cv2.DIST_L2, 3) for part in (pet, background)
    )
    return _trimmed(image, (to_pet < to_background).astype(np.uint8))


def _trimmed(path: Path, mask: Pixels) -> Cutout:
    image = read_rgb(path, upright=False)
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask))
    if image.shape[:2] != mask.shape or not width:
        raise InformerError(f"The outline of {path} is empty, or does not fit it.")
    box = np.s_[top : top + height, left : left + width]
    return Cutout(image[box], mask[box])
