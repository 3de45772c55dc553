"""The whole computation that is deployed: a uint8 frame in, uint8 labels and confidence out."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from informer_model.core.classes import LabelClass
from informer_model.network.deformable import DeformableAttention, Sampler
from informer_model.network.query_decoder import Prediction


def pick_labels(prediction: Prediction, ids: Tensor, shape: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Class ids and confidence as uint8 [batch, *shape]. `ids` are floats: TensorRT casts only those to uint8."""
    scores = prediction.scores()  # mixed before upsampling: there are fewer classes than queries
    if prediction.class_logits is not None:
        # Where several queries claim a pixel, the confidence is the winner's share of their votes.
        scores = scores / scores.sum(1, keepdim=True).clamp(min=1)
    best, winner = F.interpolate(scores, shape, mode="bilinear").max(1)
    return ids[winner].to(torch.uint8), (best.float() * 255).round().clamp(0, 255).to(torch.uint8)


class Labelling(nn.Module):
    ids: Tensor

    def __init__(self, network: nn.Module, classes: Sequence[LabelClass], sampler: Sampler | None = None) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("ids", torch.tensor([float(item.id) for item in classes]))
        for module in network.modules():
            if sampler and isinstance(module, DeformableAttention):
                module.sampler = sampler

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return pick_labels(self.network(frames)[-1], self.ids, (int(frames.shape[1]), int(frames.shape[2])))
