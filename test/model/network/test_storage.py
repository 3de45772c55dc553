import json
import shutil
import socket

import pytest
import torch

from informer_model import InformerError, Segmenter
from informer_model.core.model_info import read_info
from informer_model.network import storage
from support.commands import python


def edit_record(folder, **changes):
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))


def cut(path):
    path.write_bytes(path.read_bytes()[:-200])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
        (lambda folder: cut(folder / "model.json"), "model.json is damaged"),
        (lambda folder: edit_record(folder, format_version=2), "format version 2"),
        (lambda folder: edit_record(folder, classes=[{"id": 0, "name": "a", "color": [0, 0, 0]}]), "does not fit"),
        (lambda folder: cut(folder / "weights.safetensors"), "weights.safetensors"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "weights.safetensors"),
        (lambda folder: cut(folder / "backbone/model.safetensors"), "Cannot load"),
        (lambda folder: shutil.rmtree(folder / "backbone"), "backbone is missing"),
    ],
)
def test_a_damaged_model_is_named_in_one_line(toy_model, tmp_path, damage, cause):
    damage(shutil.copytree(toy_model, tmp_path / "model"))
    with pytest.raises(InformerError, match=cause) as error:
        Segmenter.load(tmp_path / "model", "torch")
    assert "\n" not in str(error.value)


def test_merging_low_rank_updates_keeps_the_output(toy_model):
    info = read_info(toy_model)
    apart = storage.build_network(storage.stored_backbone(toy_model, info), info).eval()
    image = torch.randn(1, 3, 56, 84)
    untrained = apart.backbone(image)[-1]
    apart.load_state_dict(storage.read_weights(toy_model / storage.WEIGHTS_FILE), strict=False)
    merged = storage.load_network(toy_model, info)
    assert len(apart.backbone.updates) == 12 and not merged.backbone.updates
    torch.testing.assert_close(merged.backbone(image), apart.backbone(image), atol=1e-4, rtol=0)
    assert not torch.allclose(untrained, merged.backbone(image)[-1], atol=1e-3)


def test_a_hub_out_of_reach_is_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
        }
        status, output = python("-m", "informer_model", "export", "--out", tmp_path / "x.onnx", env=env)
    assert status == 1 and len(output.splitlines()) == 1, output
    assert "facebook/dinov2-small" in output and "informer export" in output


def test_a_model_on_the_hub_loads_by_name_and_revision(toy_model, tmp_path):
    repository, commit = tmp_path / "models--team--cones", "1" * 40
    shutil.copytree(toy_model, repository / "snapshots" / commit)
    script = f"from informer_model import Segmenter; print(Segmenter.load('hf:team/cones@{commit}').classes[2].name)"
    status, output = python("-c", script, env={"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"})
    assert status == 0 and output.endswith("cone\n"), output
