"""Tell what kind of input a path is, and segment it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path

from informer_model.batch.bags import segment_bags
from informer_model.batch.options import Options, Outcome
from informer_model.batch.pictures import DEFAULT_OUTPUTS, segment_images, segment_video
from informer_model.core.errors import InformerError
from informer_model.media.images import IMAGE_SUFFIXES, list_images
from informer_model.media.logs import search
from informer_model.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)
_OWN_FOLDERS = ("labels", "confidence", "color", "overlay")


def segment(path: Path, out: Path, load: Callable[[], Segmenter], options: Options) -> Outcome:
    """`load` is called once the input and the output have been checked, since it may take a while."""
    if not path.exists():
        raise InformerError(f"{path} does not exist. Give an image, a video, a bag or a folder.")
    if out.is_file():
        raise InformerError(f"--out {out} is a file. Give a folder.")
    path = path if path.name not in ("", "..") else path.resolve()
    if bags := [item.path for item in search(path, [out]).logs if item.kind == "bag"]:
        if bags != [path] and out.resolve() == path.resolve():
            raise InformerError(f"A rerun would take results in {out} for input. Choose another --out.")
        return segment_bags(bags, path.parent if bags == [path] else path, out, load, options)
    if options.topics:
        raise InformerError(f"--topic is for bags, and {path} is none. Drop it.")
    if path.is_dir():
        results = [
            out.resolve() / name for name in _OWN_FOLDERS if not path.resolve().is_relative_to(out.resolve() / name)
        ]
        if any(
            path.resolve() == out.resolve() / name for name in options.chosen_outputs(_OWN_FOLDERS, DEFAULT_OUTPUTS)
        ):
            raise InformerError(f"The results would go among the input in {path}. Choose another --out.")
        images = [image for image in list_images(path) if not any(map(image.resolve().is_relative_to, results))]
        if not images:
            raise InformerError(f"{path} holds no images and no bags. Give videos one at a time.")
        return segment_images(images, path, out, load, options)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return segment_images([path], path.parent, out, load, options)
    return segment_video(path, out, load, options)
