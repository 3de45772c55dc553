"""What users stored with the release at ef05cb7 opens whole."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file

from informer_model import Segmenter
from support.bags import pixels_of, read_back
from support.commands import informer
from support.scenes import scene, write_folder_set

FILES = Path(__file__).parent / "files"
HASHES = {
    "model": "133e9e48fbc7d67da2be36e02b00c9dceca2c009a08137e9537d85a7a54201ac",
    "model.onnx": "11b49c0237ee30741498f914991fa9d3c82561a580303970d0ac3864933c4ede",
}


def stored_picture(name):
    return cv2.imread(str(FILES / name), cv2.IMREAD_UNCHANGED)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "files"))


@pytest.mark.parametrize(("name", "backend"), [("model", "torch"), ("model", "cpu"), ("model.onnx", "cpu")])
def test_a_model_keeps_its_classes_its_results_and_its_hash(name, backend):
    segmenter = Segmenter.load(FILES / name, backend, precision="fp32")
    result = segmenter(scene(100)[0])
    assert [(item.id, item.name) for item in segmenter.classes] == [(0, "road"), (1, "grass"), (5, "cone")]
    assert np.mean(result.labels == stored_picture("labels.png")) > 0.999
    assert np.abs(result.confidence.astype(int) - stored_picture("confidence.png")).max() <= 2
    assert segmenter.source.fingerprint == HASHES[name]


def test_a_stopped_run_resumes_and_ends_near_where_it_would_have(copy, capsys):
    write_folder_set(Path("data"))
    shutil.copytree("model/backbone", "backbone")
    assert informer("train", "run/config.yaml") == 0
    assert "after step 76 of 80" in capsys.readouterr().err
    resumed, whole = load_file("run/model/weights.safetensors"), load_file("model/weights.safetensors")
    assert resumed.keys() == whole.keys()
    assert max(np.abs(resumed[name] - whole[name]).max() for name in whole) < 0.003


def test_a_written_bag_counts_as_finished_and_is_what_would_be_written_today(copy, capsys):
    command = ["segment", "drive", "--model", "model.onnx", "--backend", "cpu", "--precision", "fp32", "--out"]
    stored = {path: path.read_bytes() for path in Path("written/drive").iterdir()}
    assert informer(*command, "written") == 0 and "already complete" in capsys.readouterr().err
    assert stored == {path: path.read_bytes() for path in Path("written/drive").iterdir()}

    assert informer(*command, "again") == 0
    before, now = (json.loads(Path(name, "drive/summary.json").read_text()) for name in ("written", "again"))
    assert now.pop("settings").items() >= before.pop("settings").items() and now.items() >= before.items()
    before, now = read_back(Path("written/drive")), read_back(Path("again/drive"))
    assert before.keys() == now.keys()
    labels = "/camera/segmentation/labels"
    for (then, old), (time, new) in zip(before[labels], now[labels], strict=True):
        assert then == time and np.mean(pixels_of(old) == pixels_of(new)) > 0.999
