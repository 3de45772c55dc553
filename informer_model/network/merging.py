"""Token merging: the most uniform 2x2 windows, such as sky and bare road, pass the later blocks as one token each.

A fixed share of the windows is merged, so every shape is static and every back end can run it.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from informer_model.core.sizes import Size


def _take(windows: Tensor, indices: Tensor) -> Tensor:
    """[batch, windows, 4, channels] at [batch, count]."""
    batch, count = map(int, windows.shape[:2])
    rows = indices + count * torch.arange(batch, device=indices.device)[:, None]
    return windows.flatten(0, 1).index_select(0, rows.flatten()).reshape(batch, -1, 4, int(windows.shape[-1]))


class TokenMerge:
    """The choice of windows for one batch. Tokens are [batch, tokens, channels], with the class token first."""

    def __init__(self, tokens: Tensor, grid: Size, share: float) -> None:
        self._grid = grid
        batch, _, channels = map(int, tokens.shape)
        cells = tokens[:, 1:].reshape(batch, grid.height // 2, 2, grid.width // 2, 2 * channels)
        windows = cells.transpose(2, 3).reshape(batch, -1, 4, channels)
        count = grid.area // 4
        self._merged = min(max(1, round(share * count)), count - 1)

        order = self._uniformity(windows.detach()).topk(count).indices
        positions = torch.arange(count, device=order.device).expand(batch, -1)
        self._places = positions.scatter(1, order, positions)
        uniform, detailed = _take(windows, order).split([self._merged, count - self._merged], 1)
        self.tokens = torch.cat((tokens[:, :1], uniform.mean(2), detailed.flatten(1, 2)), 1)

    @staticmethod
    def _uniformity(windows: Tensor) -> Tensor:
        """Score a window by its least similar token, so that one small object on a bare road prevents merging."""
        normed = F.layer_norm(windows, [int(windows.shape[-1])])
        products = normed * normed.mean(2, keepdim=True)
        # The shift keeps the order. Without it, bf16 rounds close scores into ties, and other windows merge.
        return (products - products.mean((1, 2, 3), keepdim=True)).mean(-1).amin(-1)

    def restore(self, tokens: Tensor) -> Tensor:
        """Merged tokens, after any number of blocks, as a map [batch, height, width, channels]."""
        batch, _, channels = map(int, tokens.shape)
        uniform = tokens[:, 1 : 1 + self._merged, None].expand(-1, -1, 4, -1)
        detailed = tokens[:, 1 + self._merged :].reshape(batch, -1, 4, channels)
        windows = _take(torch.cat((uniform, detailed), 1), self._places)
        cells = windows.reshape(batch, self._grid.height // 2, self._grid.width // 2, 2, 2 * channels)
        return cells.transpose(2, 3).reshape(batch, *self._grid.shape, channels)
