import json
import re
import shutil

import numpy as np
import onnx
import pytest
import transformers

from informer_model import InformerError, Segmenter
from informer_model.core.architecture import Architecture
from informer_model.core.model_info import read_info
from informer_model.core.sizes import Size
from informer_model.media.images import write_image
from informer_model.network.storage import build_network, save_model
from informer_model.runtime import int8, samples
from support.commands import informer, python, refused
from support.models import TINY_HEAD, write_backbone
from support.needs import ROOT, need_module
from support.scenes import scene

need_module("nncf")
MODEL = ROOT / "test/released/files/model"
EXPORTED = MODEL.with_suffix(".onnx")
BUILD = """
import sys, onnx
from informer_model.runtime.tensorrt.builder import build_plan
print("built", len(build_plan(onnx.load(sys.argv[1]))) > 10000)
"""


def assert_tensorrt_builds(path):
    need_module("tensorrt_rtx")
    status, output = python("-c", BUILD, path, env={"INFORMER_TENSORRT": "rtx"})
    assert status == 0 and "built True" in output, output


def write_frames(folder, sizes):
    for number, size in enumerate(sizes):
        write_image(folder / f"{number:03d}.png", scene(number, size)[0])
    return folder


def test_an_export_is_calibrated_on_the_users_frames_and_tensorrt_builds_it(tmp_path):
    path, frames = tmp_path / "int8.onnx", write_frames(tmp_path / "frames", [(200, 200)] * 4)
    assert informer("export", "--model", MODEL, "--precision", "int8", "--frames", frames, "--out", path) == 0
    graph = onnx.load(path)
    onnx.checker.check_model(graph, full_check=True)
    assert any(item.data_type == onnx.TensorProto.INT8 and len(item.dims) == 2 for item in graph.graph.initializer)
    segmenter, (image, labels) = Segmenter.load(path, "cpu"), scene(50, (200, 200))
    assert segmenter.precision == "int8" and segmenter.source.info.size == (196, 196)
    assert np.mean(segmenter(image).labels == labels) > 0.95
    assert_tensorrt_builds(path)


def test_the_blocks_that_choose_the_merged_tokens_stay_in_floating_point(tmp_path):
    model, path = shutil.copytree(MODEL, tmp_path / "model"), tmp_path / "int8.onnx"
    record = json.loads((model / "model.json").read_text())
    record["architecture"]["backbone"] |= {"merge_share": 0.5, "merge_after": 2}
    (model / "model.json").write_text(json.dumps(record))
    frames = write_frames(tmp_path / "frames", [(200, 200)] * 4)
    assert informer("export", "--model", model, "--precision", "int8", "--frames", frames, "--out", path) == 0
    quantizers = [node.name for node in onnx.load(path).graph.node if node.op_type == "QuantizeLinear"]
    assert set(re.findall(r"layer\.(\d)", " ".join(quantizers))) == {"2", "3"}
    assert_tensorrt_builds(path)


def test_the_cpu_back_end_quantizes_in_another_process():
    script = (
        "import sys; from informer_model import Segmenter; from support.scenes import scene; "
        "model = Segmenter.load(sys.argv[1], precision='int8'); image, labels = scene(50); "
        "print(model.precision, (model(image).labels == labels).mean() > 0.95, 'nncf' in sys.modules)"
    )
    status, output = python("-c", script, EXPORTED, cwd=ROOT / "test")
    assert status == 0 and output.endswith("int8 True False\n"), output


@pytest.fixture(scope="module")
def random_resnet(tmp_path_factory):
    """Without the trained toy's wide margins, errors show in its labels."""
    folder = tmp_path_factory.mktemp("resnet")
    settings = Architecture(backbone={"kind": "resnet"}, queries="per_class", **TINY_HEAD)
    info = read_info(MODEL).model_copy(update={"architecture": settings})
    pretrained = transformers.ResNetModel.from_pretrained(write_backbone(folder / "start", "resnet"))
    save_model(folder / "model", build_network(pretrained, info), info)
    return folder / "model"


def test_labels_that_stray_are_refused(random_resnet, tmp_path):
    frames, path = write_frames(tmp_path / "frames", [(224, 168)]), tmp_path / "int8.onnx"
    write_image(frames / "grey.png", np.full((168, 224, 3), 115, np.uint8))  # Its ranges clip the frame that checks.
    assert "under 97%" in refused(
        "export", "--model", random_resnet, "--precision=int8", "--frames", frames, "--out", path
    )
    assert not path.exists()


def test_convolutions_are_quantized_to_signed_bytes_for_tensorrt(random_resnet, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "MIN_AGREEMENT", 0.5)
    path, frames = tmp_path / "int8.onnx", write_frames(tmp_path / "frames", [(224, 168)] * 3)
    assert informer("export", "--model", random_resnet, "--precision=int8", "--frames", frames, "--out", path) == 0
    types = {item.data_type for item in onnx.load(path).graph.initializer}
    assert onnx.TensorProto.INT8 in types and onnx.TensorProto.UINT8 not in types
    assert_tensorrt_builds(path)


def test_what_cannot_be_int8_is_refused(tmp_path):
    out = ("--model", MODEL, "--out", tmp_path / "model.onnx")
    assert "--precision int8" in refused("export", *out, "--frames", tmp_path)
    assert "holds no images" in refused("export", *out, "--precision", "int8", "--frames", tmp_path)
    with pytest.raises(InformerError, match="no INT8"):
        Segmenter.load(MODEL, "torch", precision="int8")


def test_sample_frames_come_from_all_over_a_log_and_by_shape(tmp_path):
    for number in range(45):
        write_image(tmp_path / f"{number:03d}.png", np.full((8, 16 if number < 5 else 8, 3), number, np.uint8))
    frames = samples.own_frames(tmp_path, lambda size: size, 4)
    assert list(frames) == [Size(8, 8), Size(16, 8)]
    numbers = [frame[0, 0, 0] for frame in frames[Size(8, 8)]]
    assert len(numbers) == 4 and numbers[0] == 5 and numbers[-1] >= 29
