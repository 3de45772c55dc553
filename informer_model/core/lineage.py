"""What a model was made from, and the terms that each part came with."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from informer_model.core.settings import Settings

UNKNOWN = "unknown"
ORIGIN_FILE = "ORIGIN.txt"
# These are the terms as their publishers state them. IDDA is absent, since its terms are unknown.
_DATA_TERMS = {
    "acdc": "Non-commercial use only (ACDC's licence)",
    "bdd100k": "Research and non-profit use (BDD100K's licence)",
    "camvid": "Research use; SegNet's copy states CC BY-NC 4.0",
    "cityscapes": "Non-commercial use only (Cityscapes' terms)",
    "coco": "Outlines CC BY 4.0; each photograph has its own licence, and many are non-commercial",
    "idd": "Non-commercial use only (the India Driving Dataset's terms)",
    "pets": "CC BY-SA 4.0 (the Oxford-IIIT Pet Dataset)",
    "gta5": "Research and education only (Playing for Data)",
    "kitti": "CC BY-NC-SA 3.0",
    "mapillary": "Non-commercial use only (the research edition of Mapillary Vistas)",
    "synthia": "CC BY-NC-SA 3.0",
}
_WEIGHTS_TERMS = {
    r"facebook/dinov2-(small|base|large|giant)": "Apache-2.0",
    r"microsoft/swin-(tiny|small|base|large)-patch4-window\d+-\d+(-in22k)?": "Apache-2.0",
    r"microsoft/resnet-18|facebook/detr-resnet-50": "Apache-2.0",
}
_NON_COMMERCIAL = re.compile(r"non.?commercial|not for commercial|no commercial|non.?profit|research|\bNC\b", re.I)
_COMMERCIAL = re.compile(
    r"(Apache|MIT|BSD|CC0|CC[ -]BY|public domain|ours|own data|proprietary)([ ,-]*(licen[cs]e|version|clause|[\d.]+))*",
    re.I,
)


class Part(Settings):
    role: Literal["backbone", "weights", "teacher", "data"]
    name: str
    terms: str = UNKNOWN
    non_commercial: bool | None = None  # None where the terms are unknown, or say neither
    labelled_by: str | None = None  # the teacher, where the labels are a model's
    through: str | None = None  # the teacher, where the part reached this model only through one
    origin: str | None = None  # where this copy of a data set came from


def is_non_commercial(terms: str) -> bool | None:
    if _NON_COMMERCIAL.search(terms):
        return True
    return False if _COMMERCIAL.fullmatch(terms.strip()) else None


def weights_part(role: Literal["backbone", "weights", "teacher"], source: str) -> Part:
    """Pretrained weights, by their hub name or folder."""
    known = (text for pattern, text in _WEIGHTS_TERMS.items() if re.fullmatch(pattern, source))
    terms = next(known, UNKNOWN)
    return Part(role=role, name=public_name(source), terms=terms, non_commercial=is_non_commercial(terms))


def stated_origin(root: Path) -> str | None:
    """The first line of a data set's ORIGIN.txt."""
    if not (root / ORIGIN_FILE).is_file():
        return None
    with (root / ORIGIN_FILE).open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(10_000).strip().partition("\n")[0].strip()[:200] or None


def data_part(name: str, terms: str | None = None, labelled_by: str | None = None, origin: str | None = None) -> Part:
    """A name that starts with a public set's, as `kitti training` does, has that set's terms whatever is given."""
    kind = re.split(r"[\W_]", name.lower())[0]
    terms = _DATA_TERMS.get(kind) or terms or UNKNOWN
    restricted = is_non_commercial(terms)
    return Part(role="data", name=name, terms=terms, non_commercial=restricted, labelled_by=labelled_by, origin=origin)


def teacher_parts(name: str, lineage: Sequence[Part]) -> list[Part]:
    """A teacher and all that it was made from: their terms carry over to its student."""
    name = public_name(name)
    teacher = Part(role="teacher", name=name, terms="those of its parts", non_commercial=non_commercial(lineage))
    return [teacher, *(part.model_copy(update={"through": part.through or name}) for part in lineage)]


def merged(parts: Iterable[Part]) -> list[Part]:
    """Remove duplicates. A part is not listed again under a teacher, or without its origin."""
    distinct = list(dict.fromkeys(parts))
    with_origin = [part.model_copy(update={"origin": None}) for part in distinct if part.origin]
    distinct = [part for part in distinct if part not in with_origin]
    return [part for part in distinct if not part.through or part.model_copy(update={"through": None}) not in distinct]


def non_commercial(lineage: Sequence[Part]) -> bool | None:
    """True if any part is, False if none is, and None if that cannot be told."""
    answers = {part.non_commercial for part in lineage}
    if True in answers:
        return True
    return False if answers == {False} else None


def verdict(lineage: Sequence[Part]) -> str:
    def names(answer: bool | None) -> str:
        return ", ".join(dict.fromkeys(part.name for part in lineage if part.non_commercial is answer))

    sentences = []
    if restricted := names(True):
        sentences.append(f"Non-commercial use only, because of {restricted}.")
    if unclear := names(None):
        sentences.append(f"It is unknown whether the terms of {unclear} allow commercial use.")
    return " ".join(sentences) or "No part has non-commercial terms."


def public_name(source: str) -> str:
    """Shorten a local path to its last two parts, since a model may be published."""
    return "/".join(source.rstrip("/").split("/")[-2:]).lstrip("/") if source.startswith(("/", "~", ".")) else source
