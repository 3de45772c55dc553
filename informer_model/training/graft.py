"""Put a trained head on another backbone, so that a run starts from a working model instead of from noise."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from informer_model.core.model_info import ModelInfo, locate, read_info
from informer_model.core.pixels import Pixels, resize_image, size_of
from informer_model.core.progress import track
from informer_model.core.sizes import network_size
from informer_model.data.mixture import Mixture
from informer_model.network import storage
from informer_model.network.informer import INFormer
from informer_model.network.maps import map_size, resize
from informer_model.network.precision import autocast_type
from informer_model.training.config import TrainConfig
from informer_model.training.start import inherit

_CROPS = 40
_RIDGE = 0.03  # of the features' mean variance


@torch.no_grad()
def graft_head(network: INFormer, info: ModelInfo, mixture: Mixture, config: TrainConfig) -> None:
    """Copy the head of `head_from`, and fit the layers that read the backbone to give what they gave there."""
    folder = locate(str(config.head_from))
    parent = read_info(folder)
    donor = storage.load_network(folder, parent)
    copied = {
        name: weight
        for name, weight in storage.own_weights(network).items()
        if not name.startswith(("backbone.", "head.encoder_norm.")) and not name.endswith(".linear.weight")
    }
    inherit(copied, storage.own_weights(donor), parent, info)

    dtype = autocast_type(torch.device("cpu")) if config.optimize.mixed_precision else None
    crop = network_size(config.size, config.augment.crop, config.size, config.architecture.backbone.multiple)
    inputs: list[list[Tensor]] = [[], [], [], []]
    outputs: list[list[Tensor]] = [[], [], [], []]
    for number in track(range(_CROPS), "Fitting the head to the backbone"):
        image, _ = mixture.sample(crop, np.random.default_rng(number))
        maps = zip(_maps(network.eval(), info, image, dtype), _maps(donor, parent, image, dtype), strict=True)
        for level, (new, old) in enumerate(maps):
            inputs[level].append(new.flatten(0, 2))
            outputs[level].append(resize(_projections(donor)[level](old), map_size(new)).flatten(0, 2))
    for layer, seen, wanted in zip(_projections(network), inputs, outputs, strict=True):
        _fit_least_squares(layer, torch.cat(seen), torch.cat(wanted))


def _projections(network: INFormer) -> list[nn.Linear]:
    """The layers that read the backbone's maps, from fine to coarse."""
    decoder = network.head.pixel_decoder
    return [layer.linear for layer in (decoder.lateral, *reversed(decoder.projections))]  # type: ignore[misc]


def _maps(network: INFormer, info: ModelInfo, image: Pixels, dtype: torch.dtype | None) -> list[Tensor]:
    """What those layers read."""
    size = network_size(info.size, size_of(image), info.size, info.architecture.backbone.multiple)
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        *finer, coarsest = network.backbone(network.normalize(torch.from_numpy(resize_image(image, size))[None]))
    return [item.float() for item in (*finer, network.head.encoder_norm(coarsest))]


def _fit_least_squares(layer: nn.Linear, seen: Tensor, wanted: Tensor) -> None:
    centre = seen.mean(0) if layer.bias is not None else torch.zeros_like(seen[0])
    centred = seen - centre
    gram = centred.T @ centred
    gram.diagonal().add_(_RIDGE * len(seen) * seen.var(0).mean())
    layer.weight.copy_(torch.linalg.solve(gram, centred.T @ wanted).T)
    if layer.bias is not None:
        layer.bias.copy_(wanted.mean(0) - layer.weight @ centre)
