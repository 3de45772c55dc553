"""Engines in the cache, and the check that one must pass to get there. Needs no GPU."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from informer_model.core.errors import BackendError
from informer_model.core.pixels import Pixels
from informer_model.core.sizes import Size, format_size
from informer_model.runtime.backend import Runner
from informer_model.runtime.source import GRAPH_VERSION

MIN_AGREEMENT = 0.99
_DIGEST_BYTES = 32


def file_name(*parts: str) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(parts))


def engine_name(fingerprint: str, size: Size, precision: str, gpu: str, tensorrt: str) -> str:
    return file_name(fingerprint[:24], format_size(size), precision, gpu, f"trt{tensorrt}", f"v{GRAPH_VERSION}.engine")


def write_plan(path: Path, plan: bytes) -> None:
    """With a checksum at the end, since TensorRT trusts its input and may crash on a damaged plan."""
    path.write_bytes(plan + hashlib.sha256(plan).digest())


def read_plan(path: Path) -> bytes:
    stored = path.read_bytes()
    plan = stored[:-_DIGEST_BYTES]
    if hashlib.sha256(plan).digest() != stored[-_DIGEST_BYTES:]:
        raise BackendError(f"{path} is cut off or damaged.")
    return plan


def check_agreement(engine: Runner, reference: Runner, frames: Sequence[Pixels], precision: str) -> float:
    """The share of pixels with the reference's label. TensorRT is known to fail silently, so a low one is refused."""
    agreement = float(np.mean([engine(frame)[0] == reference(frame)[0] for frame in frames]))
    if agreement < MIN_AGREEMENT:
        advice = "precision fp32, " if precision != "fp32" else ""
        raise BackendError(
            f"The engine agrees with the reference on {agreement:.2%} of pixels, under {MIN_AGREEMENT:.0%}, so it was "
            f"not kept. Try {advice}another TensorRT version, --frames with your own drive, or the torch back end."
        )
    return agreement
