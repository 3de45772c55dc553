"""What a CUDA graph demands of the network, as far as torch's `meta` device can show it without a GPU."""

from contextlib import nullcontext

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from informer_model.core.model_info import STARTER, read_info
from informer_model.network.storage import build_network
from informer_model.runtime.labelling import Labelling


class InputDevices(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.devices = set()

    def __torch_dispatch__(self, operation, _, arguments=(), options=None):
        self.devices |= {item.device.type for item in arguments if isinstance(item, torch.Tensor) and item.ndim}
        return operation(*arguments, **options or {})


def test_the_bundled_architecture_takes_nothing_from_the_host_once_it_is_warm(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It refuses the meta device.
    info = read_info(STARTER)
    backbone = transformers.Dinov2Model(transformers.Dinov2Config(hidden_size=32, num_attention_heads=2))
    labelling = Labelling(build_network(backbone, info).eval(), info.network_classes).to("meta")
    frame = torch.zeros(1, 112, 196, 3, dtype=torch.uint8, device="meta")
    labelling(frame)
    with InputDevices() as seen:
        labelling(frame)
    assert seen.devices == {"meta"}
