import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from informer_model import InformerError, Segmenter
from informer_model.core.calibration import Calibration, Curve
from informer_model.core.errors import BackendError
from informer_model.core.model_info import read_info
from informer_model.runtime import cache, choice
from informer_model.runtime.child import Children
from informer_model.runtime.cpu.backend import cpu_has_bf16
from informer_model.runtime.cpu.library import ov
from support.commands import informer, python, refused
from support.needs import ROOT
from support.scenes import scene

MODEL = ROOT / "test/released/files/model"
EXPORTED = MODEL.with_suffix(".onnx")
IMAGE, LABELS = scene(50, (640, 480))


def agreement(first, second):
    return np.mean(first.labels == second.labels)


@pytest.mark.parametrize(
    ("backend", "precision", "least"), [("cpu", "fp32", 0.999), ("cpu", "half", 0.99), ("torch", "half", 0.99)]
)
def test_back_ends_agree(backend, precision, least):
    expected, result = (
        Segmenter.load(MODEL, "torch", precision="fp32")(IMAGE),
        Segmenter.load(MODEL, backend, precision=precision)(IMAGE),
    )
    assert agreement(result, expected) >= least and np.mean(result.labels == LABELS) > 0.95
    assert result.labels.dtype == result.confidence.dtype == np.uint8 and result.confidence.shape == LABELS.shape
    assert np.abs(result.confidence.astype(int) - expected.confidence).mean() < 2


def test_they_agree_on_a_swin_model_with_matched_queries(imported_model, jobs_here):
    torch, cpu = (Segmenter.load(imported_model, backend, (160, 96), "fp32")(IMAGE) for backend in ("torch", "cpu"))
    assert agreement(cpu, torch) >= 0.999 and len(np.unique(torch.labels)) > 1
    assert np.abs(cpu.confidence.astype(int) - torch.confidence).max() <= 1


@pytest.mark.parametrize("flags", [[], ["--plugin"], ["--precision=half"], ["--precision=half", "--plugin"]])
def test_every_kind_of_export_carries_its_classes_and_loads_as_a_model(export_with, flags):
    path, frame = export_with(*flags), scene(51)[0]
    exported, original = (
        Segmenter.load(path, "cpu", precision="fp32"),
        Segmenter.load(MODEL, "torch", precision="fp32"),
    )
    least = 0.99 if "--precision=half" in flags else 0.999
    assert exported.classes == original.classes and agreement(exported(frame), original(frame)) >= least
    graph = onnx.load(path)
    onnx.checker.check_model(graph, full_check="--plugin" not in flags)
    assert any(node.domain for node in graph.graph.node) == ("--plugin" in flags)
    if "--plugin" not in flags:  # It must also run without any code of ours.
        plain = ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(frame[None])
        assert np.mean(plain["labels"][0] == original(frame).labels) >= least
    assert "already exists" in refused("export", "--model", MODEL, "--out", path)


def test_a_later_start_imports_neither_torch_nor_telemetry():
    Segmenter.load(MODEL, "cpu")
    script = (
        "import sys, informer_model; informer_model.Segmenter.load(sys.argv[1], 'cpu'); "
        "print([sys.modules.get(name) for name in sys.argv[2:]])"
    )
    assert python("-c", script, MODEL, "torch", "transformers", "openvino_telemetry") == (0, "[None, None, None]\n")


def test_only_the_first_start_exports_and_a_cut_off_graph_is_made_again(jobs_here, tmp_path, monkeypatch):
    monkeypatch.setenv("INFORMER_CACHE", str(tmp_path))
    first = Segmenter.load(MODEL, "cpu")(IMAGE)
    Segmenter.load(shutil.copytree(MODEL, tmp_path / "moved"), "cpu")
    assert len(jobs_here) == 1
    graph = next(tmp_path.glob("*.onnx"))
    graph.write_bytes(graph.read_bytes()[:5000])
    assert agreement(Segmenter.load(MODEL, "cpu")(IMAGE), first) == 1 and len(jobs_here) == 2


def test_users_of_one_cache_make_an_entry_once(tmp_path, monkeypatch):
    monkeypatch.setenv("INFORMER_CACHE", str(tmp_path))
    made = []

    def fetch(_):
        return cache.fetch("entry", lambda path: made.append(path.write_text("whole")), lambda path: path.read_text())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fetch, range(8))) == ["whole"] * 8 and len(made) == 1


def test_auto_says_why_it_takes_the_next_back_end(monkeypatch, caplog):
    def crash(*_):
        raise BackendError("the exporter crashed")

    monkeypatch.setattr(choice, "has_gpu", lambda: False)
    monkeypatch.setattr(Children, "call", crash)
    assert Segmenter.load(MODEL, size=84).backend == "torch" and "the exporter crashed" in caplog.text


def test_results_are_the_callers_own_and_any_view_of_an_array_will_do():
    model, (frame, _) = Segmenter.load(EXPORTED), scene(1)
    first = model(frame)
    kept = first.labels.copy()
    assert agreement(model(frame[::-1]), model(frame[::-1].copy())) == 1
    assert np.array_equal(first.labels, kept) and model(frame[:1, :1]).labels.shape == (1, 1)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3, -1])
def test_the_model_sees_a_turned_frame_upright_and_the_result_lines_up(quarter_turns):
    model = Segmenter.load(EXPORTED)
    upright, turned = model(IMAGE), model(np.rot90(IMAGE, quarter_turns), quarter_turns)
    assert np.mean(turned.labels == np.rot90(upright.labels, quarter_turns)) > 0.995
    assert np.abs(turned.confidence.astype(int) - np.rot90(upright.confidence, quarter_turns)).mean() < 1


def test_confidence_is_calibrated_on_each_back_end_and_from_an_export(tmp_path):
    folder, calibration = shutil.copytree(MODEL, tmp_path / "model"), Calibration(high=0.3, shift=-1)

    def store(calibration):
        info = read_info(MODEL).model_copy(update={"calibration": calibration})
        (folder / "model.json").write_text(info.model_dump_json())

    store(None)
    expected = calibration.table()[Segmenter.load(folder, "torch", precision="fp32")(IMAGE).confidence].astype(int)
    store(calibration)
    assert informer("export", "--model", folder, "--out", tmp_path / "model.onnx") == 0
    for model, backend in ((folder, "torch"), (tmp_path / "model.onnx", "cpu")):
        confidence = Segmenter.load(model, backend, precision="fp32")(IMAGE).confidence
        assert np.abs(confidence - expected).mean() < 0.1 and confidence.max() < 200


def test_a_class_named_road_gets_the_roads_own_curve(tmp_path):
    folder, info = shutil.copytree(MODEL, tmp_path / "model"), read_info(MODEL)
    classes = [item.model_copy(update={"name": f"kind {item.id}" if item.id else "Road"}) for item in info.classes]
    results, curves = [], Calibration(shift=-2, road=Curve(shift=2))
    for calibration in (None, curves):
        changed = info.model_copy(update={"classes": classes, "calibration": calibration})
        (folder / "model.json").write_text(changed.model_dump_json())
        results.append(Segmenter.load(folder, "torch", precision="fp32")(IMAGE))
    (labels, raw), (_, published) = results
    assert 0 < (labels == 0).mean() < 1
    np.testing.assert_array_equal(published, np.where(labels == 0, curves.road.table()[raw], curves.table()[raw]))


@pytest.mark.parametrize(
    "frame", [IMAGE[..., 0], IMAGE / 255, IMAGE[:0], "frame.png", np.broadcast_to(np.uint8(0), (9000, 9000, 3))]
)
def test_a_bad_frame_is_refused(frame):
    with pytest.raises(InformerError, match="frame"):
        Segmenter.load(EXPORTED)(frame)


def test_bad_settings_are_refused(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(EXPORTED.read_bytes()[:9000])
    (tmp_path / "empty.onnx").touch()
    for settings, cause in (
        ({"backend": "gpu"}, "not one of auto"),
        ({"backend": "torch"}, "needs a model folder"),
        ({"size": "448x336"}, "one size 224x168"),
        ({"model": tmp_path / "cut.onnx"}, "cut off"),
        ({"model": tmp_path / "empty.onnx"}, "no whole INFormer export"),
    ):
        with pytest.raises(InformerError, match=cause):
            Segmenter.load(**{"model": EXPORTED} | settings)


def test_the_benchmark_reports_each_back_end_that_can_run(jobs_here, tmp_path, capsys):
    assert informer("benchmark", "--model", EXPORTED, "--frames", 3, "--json", tmp_path / "rows.json") == 0
    rows = [row for row in json.loads((tmp_path / "rows.json").read_text()) if row["backend"] == "cpu"]
    assert [row["precision"] for row in rows] == ["bf16"] * cpu_has_bf16() + ["fp32"]
    assert all(row["p99_ms"] >= row["median_ms"] > 0 and row["peak_memory_mb"] > 0 for row in rows)
    assert "Left out: The torch back end needs a model folder" in capsys.readouterr().err
