"""How models treat soiling that someone else drew: the mud and water of JannLi/physical_lens_soiling, a test set."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.hazard_scores import is_free
from benchmarks.side_by_side import side_by_side
from informer_model.core.errors import InformerError
from informer_model.core.reporting import one_line_errors
from informer_model.media.images import list_images, read_rgb
from informer_model.runtime.outputs import CONFIDENCE, LABELS, UNKNOWN_REASON, UnknownReason
from informer_model.runtime.segmenter import Segmentation, Segmenter

# The mask's levels, as the set's authors read them.
_CLEAR = 0.02 * 255
_OPAQUE = {"mud": 0.1 * 255, "water_thick": 0.7 * 255}


def _frames(folder: Path, kind: str) -> Iterator[tuple[Path, Path]]:
    mask_folders = sorted(folder.rglob(f"mask_{kind}[0-9]"))
    if not mask_folders:
        raise InformerError(f"{folder} has no folder mask_{kind}0. Give a copy of JannLi/physical_lens_soiling.")
    for masks in mask_folders:
        images = masks.with_name(masks.name.replace("mask", "image"))
        yield from zip(list_images(images), list_images(masks), strict=True)


def scores(segmenter: Segmenter, folder: Path) -> Iterator[tuple[str, float]]:
    for kind, level in _OPAQUE.items():
        counts = Counter[str]()
        for image, mask in _frames(folder, kind):
            outputs, soiling = segmenter.outputs(read_rgb(image)), read_rgb(mask)[..., 0]
            free = is_free(Segmentation(outputs[LABELS], outputs[CONFIDENCE]))
            blocked = outputs.get(UNKNOWN_REASON, np.zeros_like(soiling)) == UnknownReason.BLOCKED
            opaque, clear = soiling > level, soiling < _CLEAR
            counts += Counter(opaque=int(opaque.sum()), free=int(free[opaque].sum()), found=int(blocked[opaque].sum()))
            counts += Counter(clear=int(clear.sum()), mistaken=int(blocked[clear].sum()))
        yield f"{kind}: opaque pixels that are free, %", 100 * counts["free"] / counts["opaque"]
        yield f"{kind}: opaque pixels that are blocked, %", 100 * counts["found"] / counts["opaque"]
        yield f"{kind}: clear pixels that are blocked, %", 100 * counts["mistaken"] / counts["clear"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soiled_lens", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    given = parser.parse_args()
    with one_line_errors():
        print(side_by_side(given.models, lambda segmenter: scores(segmenter, given.folder)))


if __name__ == "__main__":
    main()
