"""AdamW with Mask2Former's parameter groups, schedule and clipping, and its state as safetensors."""

from __future__ import annotations

import os
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from informer_model.core.errors import InformerError
from informer_model.core.files import atomic
from informer_model.network.precision import autocast_type
from informer_model.network.storage import read_weights
from informer_model.training.config import Optimization

_NO_DECAY = ("embedding", "position_bias", "cls_token")


class Optimizer:
    def __init__(self, network: nn.Module, settings: Optimization, steps: int, device: torch.device) -> None:
        self.settings, self.steps = settings, steps
        self.parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        stored = network.state_dict()  # without the buffers that are only constants
        self.buffers = {name: buffer for name, buffer in network.named_buffers() if name in stored}
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in self.parameters.items():
            decays = weight.ndim > 1 and ("patch_embeddings" in name or not any(part in name for part in _NO_DECAY))
            share = settings.backbone_rate if name.startswith("backbone.") else 1.0
            groups.setdefault((share, settings.weight_decay if decays else 0.0), []).append(weight)
        self.adam = torch.optim.AdamW(
            [{"params": weights, "share": share, "weight_decay": decay} for (share, decay), weights in groups.items()],
            fused=True if device.type == "cpu" else None,  # A CPU otherwise takes the slowest form.
        )
        self.dtype = autocast_type(device) if settings.mixed_precision else None
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.device = device
        self.first_averaged = steps - round(steps * settings.average_share)
        averaged = self.parameters if self.first_averaged < steps else {}
        self.means = {name: weight.detach().clone() for name, weight in averaged.items()}

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype is not None)

    def rate(self, step: int) -> float:
        warmup = min(1.0, (step + 1) / (self.settings.warmup_steps + 1))
        return self.settings.learning_rate * warmup * (1 - step / self.steps) ** self.settings.power

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, step: int) -> bool:
        """Apply the gradients, unless they are not finite. All processes hold the same ones, so they agree."""
        for group in self.adam.param_groups:
            group["lr"] = self.rate(step) * group["share"]
        self.scaler.unscale_(self.adam)
        finite = bool(nn.utils.clip_grad_norm_(list(self.parameters.values()), self.settings.clip).isfinite())
        if finite:
            self.scaler.step(self.adam)
        self.scaler.update()
        self.adam.zero_grad()
        if step >= self.first_averaged:
            for name, mean in self.means.items():
                mean.lerp_(self.parameters[name].detach(), 1 / (step - self.first_averaged + 1))
        return finite

    def adopt_means(self) -> None:
        for name, mean in self.means.items():
            self.parameters[name].detach().copy_(mean)

    def save(self, path: Path, steps_done: int) -> None:
        tensors = {"steps_done": torch.tensor(steps_done)}
        for name, weight in self.parameters.items():
            tensors[f"weight/{name}"] = weight.detach()
            tensors |= {f"{moment}/{name}": value for moment, value in self.adam.state.get(weight, {}).items()}
        tensors |= {f"mean/{name}": mean for name, mean in self.means.items()}
        tensors |= {f"buffer/{name}": buffer for name, buffer in self.buffers.items()}
        if scaler := self.scaler.state_dict():
            tensors["scaler"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]], dtype=torch.float64)
        with atomic(path) as draft:
            save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())  # A power cut must not leave an empty checkpoint in place of the last.

    @torch.no_grad()
    def restore(self, path: Path) -> int:
        """Load a checkpoint, and return the number of steps done."""
        tensors = read_weights(path)
        for name, weight in self.parameters.items():
            if f"weight/{name}" not in tensors or tensors[f"weight/{name}"].shape != weight.shape:
                raise InformerError(
                    f"{path} does not fit this network, at {name}. Resume with the classes and the transformers "
                    "release that wrote it, or choose another `out`."
                )
            weight.copy_(tensors[f"weight/{name}"])
            if name in self.means:
                self.means[name].copy_(tensors[f"mean/{name}"])
            if f"step/{name}" in tensors:
                moments = {
                    moment: tensors[f"{moment}/{name}"].to(weight.device, copy=True)
                    for moment in ("exp_avg", "exp_avg_sq")
                }
                self.adam.state[weight] = {"step": tensors[f"step/{name}"].clone(), **moments}
        for name, buffer in self.buffers.items():
            buffer.copy_(tensors.get(f"buffer/{name}", buffer))  # Older checkpoints hold none.
        if "scaler" in tensors and self.scaler.is_enabled():
            scale, growth = tensors["scaler"].tolist()
            self.scaler.load_state_dict(self.scaler.state_dict() | {"scale": scale, "_growth_tracker": int(growth)})
        return int(tensors["steps_done"])
