"""Image files as arrays."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageOps

from informer_model.core.errors import InformerError, reason
from informer_model.core.files import atomic
from informer_model.core.pixels import Pixels, check_pixel_count

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})

# Our own limit is lower, and is an error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(source: Path | IO[bytes], formats: list[str] | None = None) -> Image.Image:
    """Decode a whole image, checking its size first. Unlike OpenCV, Pillow notices a file that is cut off."""
    try:
        with Image.open(source, formats=formats or ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM"]) as image:
            check_pixel_count(*image.size)
            image.load()
            return image
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else reason(error)
        raise InformerError(f"Cannot read {source if isinstance(source, Path) else 'the image'}: {cause}.") from None


def read_rgb(path: Path, upright: bool = True) -> Pixels:
    """With `upright`, a photo is turned as its EXIF data say, which is how its owner sees it."""
    image = open_image(path)
    if upright:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


def write_image(path: Path, image: Pixels) -> None:
    """RGB or grey, in the format of the path's suffix."""
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)
    with atomic(path) as draft:
        draft.write_bytes(encoded.tobytes())


def list_images(folder: Path) -> list[Path]:
    """Every image below a folder, without hidden files such as the ._ twins that macOS leaves."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                found.append(path)
            elif path.is_dir() and path.name != "lost+found":
                found += list_images(path)
    return found
