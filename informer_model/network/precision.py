"""Which 16-bit type a device is fast in."""

from __future__ import annotations

import torch


def cpu_has_bf16() -> bool:
    # torch has no public probe; on a release without these, FP32 is the safe answer.
    return any(getattr(torch.cpu, probe, bool)() for probe in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"))


def autocast_type(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if cpu_has_bf16() else None
