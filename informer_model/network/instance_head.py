"""Tells neighbouring objects apart. Each cell points to the four edges of its object, and cells that agree are one.

Which pixels are objects, and of what class, is left to the labels.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from informer_model.core.sizes import Size
from informer_model.network.maps import convolve, map_size, resize

CELLS_PER_TOKEN = 2  # along each side
_DILATIONS = (1, 2, 4, 8, 1)
_VALUES = 5  # for each cell: the logarithms of its distances to the left, top, right and bottom edge, and a score
_LONGEST = 5.0  # logarithm of cells. The product of two such distances stays within FP16.
_CANDIDATES = 40
_MIN_SCORE, _SAME_OBJECT, _MIN_OVERLAP = 0.25, 0.45, 0.25


class InstanceHead(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.input = nn.Linear(sum(channels[:-1]), width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in _DILATIONS)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in _DILATIONS
        )
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, _VALUES * CELLS_PER_TOKEN**2)

    @staticmethod
    def tokens(features: Sequence[Tensor]) -> Tensor:
        """The backbone's three finer maps as one. Nothing in it is trained, so training computes it once."""
        return torch.cat([resize(feature, map_size(features[-2])) for feature in features[:-1]], -1)

    def forward(self, tokens: Tensor) -> Tensor:
        """[batch, 5, cell rows, cell columns]"""
        state = self.input(tokens)
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            assert isinstance(convolution, nn.Conv2d)
            state = state + convolve(convolution, norm(state).relu())
        return F.pixel_shuffle(self.output(self.norm(state)).permute(0, 3, 1, 2), CELLS_PER_TOKEN)


def edge_distances(votes: Tensor) -> Tensor:
    """[batch, 4, rows, columns], in cells."""
    return (votes[:, :4] + 1).clamp(max=_LONGEST).exp()


def group_pixels(votes: Tensor, size: Size) -> Tensor:
    """For one frame: [1, height, width] floats, which number the objects from 1. All shapes are static."""
    rows, columns = map(int, votes.shape[2:])
    y, x = torch.meshgrid(*(torch.arange(side, device=votes.device) + 0.5 for side in (rows, columns)), indexing="ij")
    centres = torch.stack((x - columns / 2, y - rows / 2)).to(votes)
    distances = edge_distances(votes)
    # In frame widths, so that areas stay small.
    boxes = torch.cat((centres - distances[:, :2], centres + distances[:, 2:]), 1) * (8 / columns)

    scores = votes[:, 4:].sigmoid()
    peaks = scores * (scores >= F.max_pool2d(scores, 3, 1, 1)).to(scores.dtype)
    count = min(_CANDIDATES, rows * columns)
    best, places = peaks.flatten().topk(count)
    candidates = boxes.reshape(4, -1).index_select(1, places)
    better = torch.ones(count, count, device=votes.device).tril(-1).to(votes)
    is_kept = (best > _MIN_SCORE) & ((_overlaps(candidates, candidates) * better).amax(1) < _SAME_OBJECT)

    # Twice as fine, which rounds the steps in a border between two objects.
    finer = F.interpolate(boxes, (2 * rows, 2 * columns), mode="bilinear").reshape(4, -1)
    overlap, winner = (_overlaps(candidates, finer) * is_kept.to(votes.dtype)[:, None]).max(0)
    numbers = (winner.to(votes.dtype) + 1) * (overlap > _MIN_OVERLAP).to(votes.dtype)
    return F.interpolate(numbers.reshape(1, 1, 2 * rows, 2 * columns), size.shape)[:, 0]


def _overlaps(first: Tensor, second: Tensor) -> Tensor:
    """The intersection over union of boxes [4, m] with boxes [4, n], as [m, n]."""
    a, b = first[:, :, None], second[:, None]
    width, height = (torch.minimum(a[axis + 2], b[axis + 2]) - torch.maximum(a[axis], b[axis]) for axis in (0, 1))
    shared = width.relu() * height.relu()
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared + 1e-4)
