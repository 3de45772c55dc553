"""The losses. Targets are rows of `membership` [targets, classes], so a coarse label accepts any of its classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch import distributed as dist
from torch.nn import functional as F

from informer_model.core.classes import IGNORE
from informer_model.network.query_decoder import Prediction
from informer_model.training.config import LossSettings

_TINY = 1e-8
_WORST_COST = 1e6


class Truth(NamedTuple):
    """One frame's targets."""

    membership: Tensor  # [present, classes]
    masks: Tensor  # [present, height, width]
    labelled: Tensor  # [1, height, width]


def sample_points(maps: Tensor, points: Tensor) -> Tensor:
    """[n, height, width] at [n or 1, points, 2] in 0..1 gives [n, points]."""
    stacked = maps[None] if len(points) == 1 else maps[:, None]
    return F.grid_sample(stacked, 2 * points[:, :, None] - 1, align_corners=False).reshape(len(maps), -1)


def _labelled_at(truth: Truth, points: Tensor) -> Tensor:
    """[n, points]: 0 on ignored pixels. Border padding keeps the frame's edge from counting as ignored."""
    grid = 2 * points[None] - 1
    return F.grid_sample(truth.labelled[None], grid, padding_mode="border", align_corners=False)[0, 0]


class SetLoss:
    """Mask2Former's: each output's queries are matched to the targets, with BCE and dice on sampled points.

    Unlike the original, it leaves ignored pixels out instead of counting them as background.
    """

    def __init__(self, membership: Tensor, settings: LossSettings) -> None:
        self.membership, self.settings = membership.float(), settings

    def __call__(self, predictions: Sequence[Prediction], targets: Tensor) -> dict[str, Tensor]:
        truths = [self._truth(frame) for frame in targets]
        masks = torch.tensor(float(sum(len(truth.masks) for truth in truths)), device=targets.device)
        if dist.is_initialized():
            dist.all_reduce(masks)
            masks /= dist.get_world_size()
        parts = torch.stack([self._output_loss(prediction, truths, masks.clamp(min=1)) for prediction in predictions])
        return dict(zip(("class", "mask", "dice"), parts.sum(0), strict=True))

    def _truth(self, targets: Tensor) -> Truth:
        present = targets.unique()
        present = present[present != IGNORE]
        masks = (targets == present[:, None, None]).float()
        return Truth(self.membership[present.long()], masks, (targets != IGNORE)[None].float())

    def _output_loss(self, prediction: Prediction, truths: Sequence[Truth], mask_count: Tensor) -> Tensor:
        assert prediction.class_logits is not None
        log_chances, mask_logits = prediction.class_logits.float().log_softmax(-1), prediction.mask_logits.float()
        class_losses = -log_chances[..., -1]
        class_weights = torch.full_like(class_losses, self.settings.no_object_weight)
        mask_losses = mask_logits.sum().expand(2) * 0  # keeps every weight in the graph when nothing is labelled
        for frame, truth in enumerate(truths):
            if not len(truth.masks):
                class_weights[frame] = 0
                continue
            # [queries, present]: the log of the summed chances of each target's classes.
            fits = (log_chances[frame, :, None, :-1] + truth.membership.log()).logsumexp(-1)
            queries, matched = self.match(fits.exp(), mask_logits[frame], truth)
            class_losses[frame, queries] = -fits[queries, matched]
            class_weights[frame, queries] = 1
            mask_losses = mask_losses + self._mask_losses(mask_logits[frame, queries], truth.masks[matched], truth)
        class_loss = (class_losses * class_weights).sum() / class_weights.sum().clamp(min=_TINY)
        bce, dice = mask_losses / mask_count
        weights = self.settings
        return torch.stack((weights.class_weight * class_loss, weights.mask_weight * bce, weights.dice_weight * dice))

    @torch.no_grad()
    def match(self, fits: Tensor, mask_logits: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
        points = torch.rand(1, self.settings.points, 2, device=fits.device)
        logits, masks = sample_points(mask_logits, points), sample_points(truth.masks, points)
        labelled = _labelled_at(truth, points)
        bce = ((F.softplus(logits) * labelled).sum(-1, keepdim=True) - logits @ masks.T) / labelled.sum().clamp(min=1)
        chances = logits.sigmoid()
        dice = 1 - (2 * chances @ masks.T + 1) / ((chances * labelled).sum(-1, keepdim=True) + masks.sum(-1) + 1)
        cost = self.settings.mask_weight * bce + self.settings.dice_weight * dice - self.settings.class_weight * fits
        queries, matched = linear_sum_assignment(cost.nan_to_num(_WORST_COST, _WORST_COST, _WORST_COST).cpu().numpy())
        return torch.as_tensor(queries, device=fits.device), torch.as_tensor(matched, device=fits.device)

    def _mask_losses(self, mask_logits: Tensor, masks: Tensor, truth: Truth) -> Tensor:
        points = self._choose_points(mask_logits, truth)
        logits, wanted, labelled = (
            sample_points(mask_logits, points),
            sample_points(masks, points),
            _labelled_at(truth, points),
        )
        # A sampled mask is already weighted by `labelled`, because it is 0 on ignored pixels.
        bce = (F.softplus(logits) * labelled - logits * wanted).sum(-1) / labelled.sum(-1).clamp(min=1)
        chances = logits.sigmoid()
        dice = 1 - (2 * (chances * wanted).sum(-1) + 1) / ((chances * labelled).sum(-1) + wanted.sum(-1) + 1)
        return torch.stack((bce.sum(), dice.sum()))

    @torch.no_grad()
    def _choose_points(self, mask_logits: Tensor, truth: Truth) -> Tensor:
        """Mostly the least certain of many labelled candidates; the rest uniform."""
        count, device = len(mask_logits), mask_logits.device
        uncertain = int(self.settings.uncertain_share * self.settings.points)
        candidates = torch.rand(count, int(self.settings.points * self.settings.oversample), 2, device=device)
        certainty = sample_points(mask_logits, candidates).abs()
        certainty[_labelled_at(truth, candidates) < 0.5] = torch.inf
        chosen = certainty.topk(uncertain, largest=False).indices
        uniform = torch.rand(count, self.settings.points - uncertain, 2, device=device)
        return torch.cat((candidates.gather(1, chosen[..., None].expand(-1, -1, 2)), uniform), 1)


class PerClassLoss:
    """For one query per class: cross-entropy at every mask pixel, and dice. Nothing is matched.

    Each frame has a loss of its own, so their mean is the same however a batch is split into passes and processes.
    """

    def __init__(self, membership: Tensor, settings: LossSettings, unlabelled_target: int | None = None) -> None:
        self.membership, self.settings = membership.float(), settings
        self.weights = torch.ones(len(membership), 1, device=membership.device)
        if unlabelled_target is not None:
            self.weights[unlabelled_target] = settings.unlabelled_weight
        overlap = self.membership @ self.membership.T > 0
        # A coarse "vehicle" pixel is neither for nor against "truck", so it stays out of that target's dice.
        self.decides = (~overlap | torch.eye(len(overlap), dtype=torch.bool, device=overlap.device)).float()

    def __call__(self, predictions: Sequence[Prediction], targets: Tensor) -> dict[str, Tensor]:
        wanted = self.weights * self._shares(targets, *predictions[0].mask_logits.shape[2:])
        decided, area = self.decides @ wanted, wanted.sum(2)  # area: [batch, targets]
        present = area > 0
        entropy = dice = wanted.new_zeros(len(targets))
        for prediction in predictions:
            chances = self.membership @ prediction.mask_logits.float().flatten(2).softmax(1)
            entropy = entropy - (wanted * (chances + _TINY).log()).sum((1, 2)) / area.sum(1).clamp(min=1)
            overlap = (2 * (chances * wanted).sum(2) + 1) / ((chances * decided).sum(2) + area + 1)
            dice = dice + torch.where(present, 1 - overlap, 0).sum(1) / present.sum(1).clamp(min=1)
        return {"mask": self.settings.mask_weight * entropy.mean(), "dice": self.settings.dice_weight * dice.mean()}

    def _shares(self, targets: Tensor, height: int, width: int) -> Tensor:
        """[batch, targets, height * width]: the mix of labels in each mask pixel, which keeps what is thinner."""
        rows, columns = (
            ((torch.arange(full, device=targets.device) + 0.5) * (small / full)).long()
            for full, small in zip(targets.shape[1:], (height, width), strict=True)
        )
        kinds, cells = len(self.membership), height * width
        bins = targets.long().clamp(max=kinds) * cells + rows[:, None] * width + columns
        bins = bins.flatten(1)
        # Not `bincount`, which makes the program wait for a GPU.
        counts = bins.new_zeros((len(bins), (kinds + 1) * cells), dtype=torch.float32)
        counts.scatter_add_(1, bins, counts.new_ones(()).expand(bins.shape))
        return counts.unflatten(1, (kinds + 1, cells))[:, :kinds] * (cells / targets[0].numel())
