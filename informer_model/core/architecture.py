"""Every setting of the architecture. The defaults are the paper's. Importing this needs no torch."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from informer_model.core.settings import Settings

LEVELS = 3
NORM_GROUPS = 32


class BackboneSettings(Settings):
    kind: Literal["swin", "dinov2"] = "swin"
    source: str = "microsoft/swin-base-patch4-window12-384-in22k"  # hub name or folder of the initial weights
    frozen: bool = False
    drop_path: float = Field(default=0.0, ge=0, lt=1)
    # DINOv2 only: the blocks, from 1, that stand in for the four stages. By default they spread over the depth.
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] | None = None
    low_rank: NonNegativeInt = 0
    low_rank_blocks: PositiveInt = 4  # counted from the last

    @model_validator(mode="after")
    def _updates_need_a_frozen_base(self) -> BackboneSettings:
        if self.low_rank and not self.frozen:
            raise ValueError("low_rank updates a frozen backbone: set frozen to true, or low_rank to 0")
        return self

    @property
    def multiple(self) -> int:
        """Input sides are multiples of the coarsest stride."""
        return 32 if self.kind == "swin" else 28


class Architecture(Settings):
    backbone: BackboneSettings = BackboneSettings()
    encoder_norm: bool = True
    decoder_norm: bool = True
    norm_axis: Literal["image", "channel"] = "image"  # the paper's prose, or its printed equations
    width: PositiveInt = 256
    mask_width: PositiveInt = 256
    heads: PositiveInt = 8
    points: PositiveInt = 4
    pixel_layers: NonNegativeInt = 6
    pixel_ffn: PositiveInt = 1024
    query_layers: PositiveInt = 9
    query_ffn: PositiveInt = 2048
    queries: PositiveInt | Literal["per_class"] = 100
    detail_width: NonNegativeInt = 0  # channels of a small convolutional branch from the image to the finest map

    @model_validator(mode="after")
    def _width_divides(self) -> Architecture:
        if self.width % NORM_GROUPS or self.width % self.heads:
            raise ValueError(f"width must be a multiple of {NORM_GROUPS} and of heads")
        return self
