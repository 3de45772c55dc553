"""A training recipe: YAML that states what differs from the paper's, with key=value overrides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from informer_model.core.architecture import Architecture
from informer_model.core.errors import InformerError, reason
from informer_model.core.model_info import locate, read_info
from informer_model.core.settings import Settings
from informer_model.core.sizes import Size, SizeField, SizeRequestField
from informer_model.data.augment import Augmentation

RECIPES = Path(__file__).parent.parent / "recipes"


class Optimization(Settings):
    epochs: PositiveFloat = 50
    steps: PositiveInt | None = None  # replaces epochs
    batch: PositiveInt = 4  # frames in a step, over all processes
    accumulate: PositiveInt = 1  # passes that each process splits its share into
    learning_rate: PositiveFloat = 1e-4
    backbone_rate: NonNegativeFloat = 0.1  # times learning_rate, for the backbone or its low-rank updates
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: NonNegativeInt = 0
    power: NonNegativeFloat = 0.9
    clip: PositiveFloat = 0.01
    feature_dropout: float = Field(default=0.0, ge=0, lt=1)  # of the backbone's channels
    average_share: float = Field(default=0.0, ge=0, le=1)  # the model is the mean of this last share of the steps
    mixed_precision: bool = True
    checkpointing: bool = False  # recompute activations to save memory

    def total_steps(self, frames: int) -> int:
        return self.steps or math.ceil(self.epochs * frames / self.batch)


class LossSettings(Settings):
    class_weight: NonNegativeFloat = 2.0
    mask_weight: NonNegativeFloat = 5.0
    dice_weight: NonNegativeFloat = 5.0
    no_object_weight: PositiveFloat = 0.1
    points: PositiveInt = 12544
    oversample: float = Field(default=3.0, ge=1)
    uncertain_share: float = Field(default=0.75, ge=0, le=1)


class Scoring(Settings):
    data: list[str] = []  # sets that are absent are left out
    size: SizeRequestField = None
    groups: bool = False


class TrainConfig(Settings):
    out: Path
    data_root: Path = Path()
    data: list[str] = Field(min_length=1)
    mix: list[PositiveFloat] | None = None  # how often each set is drawn; by default, by its size
    holdout: float = Field(default=0.0, ge=0, le=0.5)  # the last share of each set is scored, not trained on
    classes: list[str] | None = None  # by default a folder's own, or else the 19 of Cityscapes
    init: str | None = None  # a model to fine-tune
    architecture: Architecture = Architecture()
    size: SizeField = Size(2048, 1024)
    augment: Augmentation = Augmentation()
    optimize: Optimization = Optimization()
    loss: LossSettings = LossSettings()
    score: Scoring = Scoring()
    seed: NonNegativeInt = 0
    workers: NonNegativeInt = 4
    save_every: PositiveInt = 500
    update_scale: float = Field(default=1.0, gt=0, le=1)  # how much of the low-rank updates the model keeps
    store: Literal["float32", "float16"] = "float32"
    licence: str = "unspecified"

    @model_validator(mode="after")
    def _one_weight_a_set(self) -> TrainConfig:
        if self.mix and len(self.mix) != len(self.data):
            raise ValueError(f"mix has {len(self.mix)} weights for {len(self.data)} data sets")
        return self


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    if "epochs" in changes:  # The later of the two ways to give a run's length wins.
        merged.pop("steps", None)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if nested else value
    return merged


def _find(name: str, beside: Path) -> Path:
    for path in (beside / name, RECIPES / f"{name}.yaml"):
        if path.is_file():
            return path.resolve()
    known = ", ".join(sorted(path.stem for path in RECIPES.glob("*.yaml")))
    raise InformerError(f"Config {name!r} is neither a file nor a built-in recipe ({known}).")


def _read(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path in children:
        raise InformerError(f"{path} extends itself.")
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InformerError(f"{path} is not valid YAML: {reason(error)}.") from None
    if not isinstance(settings, dict):
        raise InformerError(f"{path} must hold `name: value` settings.")
    parent = settings.pop("extends", None)
    return merge(_read(_find(str(parent), path.parent), (*children, path)), settings) if parent else settings


def _override(text: str) -> dict[str, Any]:
    key, equals, source = text.partition("=")
    if not equals or not key:
        raise InformerError(f"{text!r} is not key=value, as in optimize.steps=100.")
    try:
        value: Any = source if key in ("out", "data_root", "licence") else yaml.safe_load(source)
    except yaml.YAMLError as error:
        raise InformerError(f"The value in {text!r} is not valid YAML: {reason(error)}.") from None
    if key in ("data", "score.data") and isinstance(value, str):
        value = [value]
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def load_config(name: str, overrides: Sequence[str] = ()) -> TrainConfig:
    path = _find(name, Path())
    settings = merge({"out": f"runs/{path.stem}"}, _read(path))
    for text in overrides:
        settings = merge(settings, _override(text))
    if settings.get("init"):
        start = read_info(locate(str(settings["init"])))
        inherited = {"architecture": start.architecture.model_dump(), "size": start.size, "licence": start.licence}
        settings = merge(inherited, settings)
    try:
        return TrainConfig.model_validate(settings)
    except ValidationError as error:
        raise InformerError(f"Config {name}: {reason(error).rstrip('.')}.") from None
