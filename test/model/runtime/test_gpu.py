"""What needs a GPU. This file imports nothing that a bare GPU machine lacks, such as OpenVINO."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from informer_model import InformerError, Segmenter
from informer_model.core.model_info import SHIPPED, read_info
from informer_model.core.pixels import resize_image
from informer_model.media import street
from informer_model.network.storage import load_network
from informer_model.runtime.labelling import Labelling
from support.needs import ROOT, need
from support.sampling import CASES, as_sizes, assert_matches, inputs_of
from support.scenes import scene

pytestmark = pytest.mark.gpu
MODEL = ROOT / "test/released/files/model"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_on_a_gpu(case, dtype):
    from informer_model.runtime.kernel.torch_launch import KernelSampler

    tensors, shapes, expected = inputs_of(case, dtype, batch=2)
    assert_matches(KernelSampler()(*(tensor.cuda() for tensor in tensors), as_sizes(shapes)).cpu(), expected)


@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999), ("half", 0.99)])
@pytest.mark.parametrize("backend", ["torch", "tensorrt"])
def test_gpu_back_ends_agree_with_pytorch_on_the_cpu(backend, precision, least):
    if backend == "tensorrt":
        pytest.importorskip("tensorrt")
    info, model = read_info(MODEL), Segmenter.load(MODEL, backend, precision=precision)
    reference = Labelling(load_network(MODEL, info), info.network_classes)
    assert model.device == "cuda" and model.is_prepared(info.size) == (backend == "torch")

    def check(seed):
        frame = scene(seed)[0]
        assert np.mean(model(frame).labels == reference(torch.tensor(frame)[None])[0][0].numpy()) >= least

    for seed in range(3):  # A graph that replayed its first input would pass on one frame.
        check(seed)
    shapes = [(100, 100), (200, 100), (330, 100), (100, 200), (100, 330)][: 5 if backend == "torch" else 1]
    with ThreadPoolExecutor(1) as aside:
        preparing = [aside.submit(model.prepare, shape) for shape in shapes]
        preparing.append(aside.submit(Segmenter.load, MODEL, backend, precision=precision))  # as in a swap of models
        while not preparing[-1].done():
            check(3)
        assert [item.exception() for item in preparing] == [None] * len(preparing)
    del preparing
    torch.cuda.empty_cache()
    check(4)
    assert model.backend == backend


@pytest.mark.parametrize("name", SHIPPED)
def test_bundled_models_agree_with_pytorch_on_the_cpu(name):
    """They merge tokens and have an instance head, and their pretrained backbones could overflow FP16."""
    info = read_info(SHIPPED[name])
    try:
        reference = Labelling(load_network(SHIPPED[name], info), info.network_classes)
    except InformerError as error:
        need(False, f"the hub: {error}")
    model = Segmenter.load(name, "torch", info.size)
    assert (model.device, model.precision) == ("cuda", "fp16")
    for number in (0, 20):
        frame = resize_image(street.draw_frame(number), info.size)
        assert np.mean(model(frame).labels == reference(torch.tensor(frame)[None])[0][0].numpy()) >= 0.99
