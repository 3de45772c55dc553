"""The training loop. Each step's samples and random numbers follow from the seed and the step alone."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

from informer_model.core.errors import InformerError
from informer_model.core.progress import track
from informer_model.core.sizes import Size, network_size
from informer_model.data.mixture import Mixture
from informer_model.network.backbones import Dinov2
from informer_model.network.informer import INFormer
from informer_model.network.precision import autocast_type
from informer_model.training.config import TrainConfig
from informer_model.training.frozen_blocks import FrozenBlockCache
from informer_model.training.loss import PerClassLoss, SetLoss
from informer_model.training.optimizer import Optimizer

log = logging.getLogger(__name__)
# So many in a row is no accident: the weights have diverged, and going on would only waste the hours.
MAX_SKIPPED_STEPS = 100
FEATURE_FOLDER = "features"  # in a run's folder, until it has finished

# Called with the step, its losses and rate, and the last pass's inputs, targets and predictions.
Observer = Callable[[int, dict[str, float], Tensor, Tensor, Any], None]


class Task(NamedTuple):
    """What a run trains."""

    module: nn.Module
    batches: Dataset[tuple[Tensor, Tensor] | InformerError]  # item `step` is this process's inputs and targets
    loss: Callable[[Any, Tensor], dict[str, Tensor]]  # of the module's predictions
    options: Mapping[str, bool] = {}  # for the module
    has_unused_weights: bool = False


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def make_loss(config: TrainConfig, mixture: Mixture, device: torch.device) -> PerClassLoss | SetLoss:
    membership = torch.from_numpy(mixture.membership).to(device)
    if config.architecture.queries == "per_class":
        return PerClassLoss(membership, config.loss, mixture.unlabelled_target)
    return SetLoss(membership, config.loss)


class Batches(Dataset[tuple[Tensor, Tensor] | InformerError]):
    """Item `step` is this process's share of that step's frames and targets."""

    def __init__(self, mixture: Mixture, config: TrainConfig, steps: int) -> None:
        self.mixture, self.config, self.steps = mixture, config, steps
        rank, world = rank_and_world()
        self.slots = range(rank, config.optimize.batch, world)

    def crop(self, step: int) -> Size:
        augment = self.config.augment
        crop = augment.crop
        if augment.late_crop and step >= self.steps * (1 - augment.late_share):
            crop = augment.late_crop
        return network_size(crop, crop, crop, self.config.architecture.backbone.multiple)

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor] | InformerError:
        number = step % (self.config.optimize.cached_steps or self.steps)
        rngs = (np.random.default_rng((self.config.seed, number, slot)) for slot in self.slots)
        try:
            frames, targets = zip(*(self.mixture.sample(self.crop(step), rng) for rng in rngs), strict=True)
        except InformerError as error:
            return error  # Raised in a worker, it would come back wrapped in a traceback.
        return torch.from_numpy(np.stack(frames)), torch.from_numpy(np.stack(targets))


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)  # The other workers need the other cores.


def choose_precision(network: INFormer, config: TrainConfig) -> torch.dtype | None:
    """Return the type that autocast is to use, if any, and give the backbone the attention that is fastest in it."""
    device = network.mean.device
    reduced = autocast_type(device) if config.optimize.mixed_precision else None
    if device.type == "cpu" and reduced and config.architecture.backbone.kind != "resnet":
        # PyTorch's fused attention has no fast bf16 path on most CPUs.
        network.backbone.pretrained.set_attn_implementation("eager")
    return reduced


def class_task(network: INFormer, mixture: Mixture, config: TrainConfig, steps: int) -> Task:
    device = network.mean.device
    network.feature_dropout = config.optimize.feature_dropout
    if config.optimize.checkpointing:
        network.recompute_activations()
    choose_precision(network, config)
    if config.optimize.cached_steps and isinstance(backbone := network.backbone, Dinov2):
        backbone.replace_blocks = FrozenBlockCache(backbone, config.architecture.backbone, config.out / FEATURE_FOLDER)
    batches, loss = Batches(mixture, config, steps), make_loss(config, mixture, device)
    # A pretrained backbone has weights that only its classifier uses.
    return Task(network, batches, loss, {"every_layer": True}, has_unused_weights=not network.backbone.frozen)


def fit(task: Task, config: TrainConfig, steps: int, checkpoint: Path, observe: Observer) -> None:
    """Train to the last step, from `checkpoint` if that exists."""
    rank, world = rank_and_world()
    device = next(task.module.parameters()).device
    optimizer = Optimizer(task.module, config.optimize, steps, device)
    first = optimizer.restore(checkpoint) if checkpoint.exists() else 0
    if world > 1:
        starts: list[object] = [None] * world
        dist.all_gather_object(starts, (first, steps))
        if len(set(starts)) > 1:
            raise InformerError(
                "The machines see different checkpoints or data. Put `out` and the data on shared storage."
            )
    if first:
        log.info("Resuming after step %d of %d.", first, steps)
    model = task.module.train()
    if world > 1:
        model = DistributedDataParallel(model, find_unused_parameters=task.has_unused_weights)
    batches = DataLoader(
        task.batches,
        batch_size=None,
        sampler=range(first, steps),
        num_workers=config.workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=_use_one_thread,
    )

    skipped, passes = 0, config.optimize.accumulate
    bar = track(batches, "Training", steps, first)
    for step, batch in enumerate(bar, first):
        if isinstance(batch, InformerError):
            raise batch
        torch.manual_seed(int(np.random.SeedSequence((config.seed, step, rank)).generate_state(1)[0]))
        sums: dict[str, Tensor] = {}
        for index, (inputs, targets) in enumerate(zip(*(part.to(device).chunk(passes) for part in batch), strict=True)):
            defer = isinstance(model, DistributedDataParallel) and index < passes - 1
            with model.no_sync() if defer else contextlib.nullcontext():  # type: ignore[operator]
                with optimizer.autocast():
                    predictions = model(inputs, **task.options)
                losses = task.loss(predictions, targets)
                optimizer.backward(torch.stack(list(losses.values())).sum() / passes)
            sums = {name: sums.get(name, 0) + loss.detach() for name, loss in losses.items()}

        skipped = 0 if optimizer.step(step) else skipped + 1
        totals = {name: total.item() / passes for name, total in sums.items()}  # only now, since it waits for a GPU
        if skipped:
            log.warning("Step %d was skipped: its gradient is not finite.", step + 1)
            if skipped == MAX_SKIPPED_STEPS:
                raise InformerError(f"{skipped} steps in a row were not finite. Lower optimize.learning_rate.")
        bar.set_postfix(loss=f"{sum(totals.values()):.2f}", refresh=False)
        if rank == 0:
            observe(step + 1, totals | {"rate": optimizer.rate(step)}, inputs, targets, predictions)
            if (step + 1) % config.save_every == 0 or step + 1 == steps:
                optimizer.save(checkpoint, step + 1)
    optimizer.adopt_means()
