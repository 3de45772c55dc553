"""A training recipe: YAML that states what differs from the paper's, with key=value overrides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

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
from informer_model.core.model_info import UNSPECIFIED, locate, read_info
from informer_model.core.settings import Settings
from informer_model.core.sizes import Size, SizeField, SizeRequestField
from informer_model.core.yaml_files import parse_yaml, read_yaml
from informer_model.data.augment import Augmentation, Chance
from informer_model.data.staging.stage import Hazards

RECIPES = Path(__file__).parent.parent / "recipes"
# Paths and names are taken as typed: a folder may be called 2024-05-01, or have a # in its name.
_TEXT = ("out", "data_root", "licence", "teaching.cache", "teaching.params")
_MODELS = ("init", "head_from", "teacher")
_TEXT_LISTS = ("data", "unlabelled", "score.data", "teaching.topics", "hazards.cutouts", "holdout_cities")
_KEPT_HAZARDS = {"obstacle": 0.3, "blocked_lens": 0.1, "own_vehicle": 0.15}
# A run folder's config states every setting that its release knew. It resumes with the later ones switched off.
_IN_EVERY_STORED_RUN = {"out", "data_root", "architecture", "augment", "optimize", "loss", "score", "store", "licence"}
_BEFORE_HAZARDS = {
    "hazards": dict.fromkeys(_KEPT_HAZARDS, 0),
    "loss": {"unlabelled_weight": 0},
    "fold_updates": "if_changed",
    "architecture": {"separable": False, "instance_width": 0, "backbone": {"merge_share": 0, "merge_after": 2}},
}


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
    # The batches repeat after so many steps, with the frozen blocks' output from disk.
    cached_steps: NonNegativeInt = 0

    def total_steps(self, frames: int) -> int:
        return self.steps or math.ceil(self.epochs * frames / self.batch)


class LossSettings(Settings):
    class_weight: NonNegativeFloat = 2.0
    mask_weight: NonNegativeFloat = 5.0
    dice_weight: NonNegativeFloat = 5.0
    no_object_weight: PositiveFloat = 0.1
    # Of pixels that own data leave unlabelled, which the model learns to call unknown. At 0 they teach nothing.
    unlabelled_weight: float = Field(default=1.0, ge=0, le=1)
    points: PositiveInt = 12544
    oversample: float = Field(default=3.0, ge=1)
    uncertain_share: float = Field(default=0.75, ge=0, le=1)


class Scoring(Settings):
    data: list[str] = []  # sets that are absent are left out
    size: SizeRequestField = None
    groups: bool = False
    start: bool = True  # score `init` too, for before and after
    backend: Literal["auto", "tensorrt", "torch", "cpu"] = "torch"
    precision: Literal["auto", "fp32", "half"] = "fp32"


class Teaching(Settings):
    frames: PositiveInt = 1000  # about so many of each entry of `unlabelled`, evenly spaced
    topics: list[str] = []  # of bags; by default every camera
    share: float = Field(default=0.6, gt=0, lt=1)  # of the samples, beside labelled data
    min_confidence: Chance = 0.6
    size: SizeRequestField = None  # the teacher's input
    detector: str | None = None
    cache: Path | None = None
    params: Path | None = None  # the node's parameter file, which describes the cameras


class TrainConfig(Settings):
    out: Path
    data_root: Path = Path()
    data: list[str] = []
    unlabelled: list[str] = []  # images, video or bags, for the teacher to label
    teacher: str | None = None
    teaching: Teaching = Teaching()
    mix: list[PositiveFloat] | None = None  # how often each set is drawn; by default, by its size
    holdout: float = Field(default=0.0, ge=0, le=0.5)  # the last share of each set is scored, not trained on
    holdout_cities: list[str] = []  # of Cityscapes, in place of that share
    classes: list[str] | None = None  # by default a folder's own, or else the 19 of Cityscapes
    init: str | None = None  # a model to fine-tune
    # When the low-rank updates of `init` become part of the frozen backbone. Stored runs of 0.2.0 need the last two.
    fold_updates: Literal["if_reduced", "if_changed", "never"] = "if_reduced"
    head_from: str | None = None  # a model whose head is put on this run's backbone
    # With a number, only the instance head of `init` is trained, on so many crops, whose features are kept on disk.
    instance_crops: NonNegativeInt = 0
    architecture: Architecture = Architecture()
    size: SizeField = Size(2048, 1024)
    augment: Augmentation = Augmentation()
    hazards: Hazards = Hazards()
    optimize: Optimization = Optimization()
    loss: LossSettings = LossSettings()
    score: Scoring = Scoring()
    seed: NonNegativeInt = 0
    workers: NonNegativeInt = 4
    save_every: PositiveInt = 500
    update_scale: float = Field(default=1.0, gt=0, le=1)  # how much of the low-rank updates the model keeps
    store: Literal["float32", "float16"] = "float32"
    licence: str = UNSPECIFIED  # the terms of your own frames

    @model_validator(mode="after")
    def _settings_agree(self) -> TrainConfig:
        if not self.data and not self.unlabelled:
            raise ValueError("there is nothing to learn from: give data=KIND:PATH, or unlabelled=LOGS to adapt")
        if self.teacher and not self.unlabelled:
            raise ValueError("a teacher needs frames to label: give unlabelled=LOGS")
        if self.init and self.head_from:
            raise ValueError("give init or head_from, not both")
        if self.architecture.instance_width and not self.init:
            raise ValueError("the instance head is trained on a finished model: see the recipe `instances`")
        if self.instance_crops and not (self.init and self.data and self.architecture.instance_width):
            raise ValueError("instance_crops needs init, data and architecture.instance_width")
        backbone = self.architecture.backbone
        if self.optimize.cached_steps and not (backbone.kind == "dinov2" and backbone.frozen):
            raise ValueError("optimize.cached_steps needs a frozen dinov2 backbone")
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
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise InformerError(f"{path} must hold `name: value` settings.")
    parent = settings.pop("extends", None)
    if settings.keys() >= _IN_EVERY_STORED_RUN and "hazards" not in settings:
        settings = merge(_BEFORE_HAZARDS, settings)
    return merge(_read(_find(str(parent), path.parent), (*children, path)), settings) if parent else settings


def _override(text: str) -> dict[str, Any]:
    key, equals, source = text.partition("=")
    if not equals or not key:
        raise InformerError(f"{text!r} is not key=value, as in optimize.steps=100.")
    value: Any
    if key in _TEXT or (key in _MODELS and source not in ("", "null", "~")):
        value = source
    elif key in _TEXT_LISTS and source and not source.startswith("["):
        value = [source]
    else:
        value = parse_yaml(source, f"The value in {text!r}")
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
        inherited: dict[str, Any] = {"architecture": start.architecture.model_dump(), "size": start.size}
        # What the starting model knows of hazards would be forgotten unless it went on seeing them.
        known = [item.name.replace(" ", "_") for item in start.network_classes]
        inherited["hazards"] = {
            name: chance for name, chance in _KEPT_HAZARDS.items() if name in known and start.unknown_classes
        }
        settings = merge(inherited, settings)
    try:
        return TrainConfig.model_validate(settings)
    except ValidationError as error:
        raise InformerError(f"Config {name}: {reason(error).rstrip('.')}.") from None
