"""Sizes, threads and failing devices. The real cpu back end runs, and the tests put faults in its way."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from informer_model import InformerError, Segmenter
from informer_model.core.errors import BackendError
from informer_model.runtime import runners
from informer_model.runtime.backend import DeviceLost
from informer_model.runtime.cpu.backend import CpuBackend
from informer_model.runtime.source import ModelSource
from informer_model.runtime.torch_backend import TorchBackend
from support.needs import ROOT
from support.scenes import scene

MODEL = ROOT / "test/released/files/model"
USUAL, USUAL_LABELS = scene(1)
WIDE, WIDE_SIZE = scene(1, (400, 120))[0], (400, 120)


@pytest.fixture
def prepared(monkeypatch):
    """The sizes that the torch back end was asked for, and a hook that runs before each."""
    prepare, sizes = TorchBackend.prepare, []

    def spy(backend, size):
        sizes.append(size)
        spy.hook(size)
        return prepare(backend, size)

    spy.sizes, spy.hook = sizes, lambda size: None
    monkeypatch.setattr(TorchBackend, "prepare", spy)
    return spy


def load(*candidates):
    return Segmenter(ModelSource(MODEL), list(candidates), None, "fp32")


def fail(*_):
    raise BackendError("the device is on fire")


def break_cpu_after(monkeypatch, good_calls, bad_calls):
    prepare, outcomes = CpuBackend.prepare, iter([True] * good_calls + [False] * bad_calls)

    def unreliable(backend, size):
        run = prepare(backend, size)
        return lambda frame: run(frame) if next(outcomes, True) else fail()

    monkeypatch.setattr(CpuBackend, "prepare", unreliable)


def test_many_shapes_are_each_prepared_once(prepared):
    segmenter = load("torch")
    for shape in [(60, 60), (60, 80), (60, 120), (60, 200), (80, 60), (120, 60)] * 2:
        assert segmenter(np.zeros((*shape, 3), np.uint8)).labels.shape == shape
    assert len(prepared.sizes) == len(set(prepared.sizes)) == 6


def test_a_back_end_that_is_slow_to_prepare_waits_for_the_cameras_shape(prepared, monkeypatch):
    monkeypatch.setattr(TorchBackend, "slow_to_prepare", True)
    segmenter = load("torch")
    segmenter(WIDE)
    assert prepared.sizes == [segmenter.input_size(WIDE_SIZE)]


def test_preparing_a_shape_holds_up_no_other(prepared):
    segmenter, started, finish = load("torch"), threading.Event(), threading.Event()

    def wait(size):
        started.set()
        assert finish.wait(60)

    prepared.hook = wait
    with ThreadPoolExecutor(1) as aside:
        preparing = aside.submit(segmenter.prepare, WIDE_SIZE)
        assert started.wait(60)
        assert not segmenter.is_prepared(WIDE_SIZE) and segmenter.is_prepared((640, 480))
        assert np.mean(segmenter(USUAL).labels == USUAL_LABELS) > 0.95 and not preparing.done()
        finish.set()
        preparing.result()
    assert segmenter.is_prepared(WIDE_SIZE)


def test_a_shape_that_fails_spares_the_back_end_and_is_tried_again_only_later(prepared, monkeypatch):
    segmenter = load("torch", "tensorrt")
    prepared.hook = fail
    for _ in range(3):
        with pytest.raises(InformerError, match="on fire"):
            segmenter(WIDE)
    assert len(prepared.sizes) == 2 and segmenter.backend == "torch"
    assert np.mean(segmenter(USUAL).labels == USUAL_LABELS) > 0.95
    prepared.hook = lambda size: None
    monkeypatch.setattr(runners, "RETRY_SECONDS", 0)
    assert segmenter(WIDE).labels.shape == WIDE.shape[:2]


@pytest.mark.parametrize(("bad_calls", "backend"), [(1, "cpu"), (100, "torch")])
def test_only_a_lasting_device_error_changes_the_back_end(monkeypatch, caplog, bad_calls, backend):
    break_cpu_after(monkeypatch, 1, bad_calls)
    segmenter = load("cpu", "torch")
    first, second = segmenter(USUAL), segmenter(USUAL)
    assert np.mean(first.labels == second.labels) > 0.999
    assert segmenter.backend == backend and "on fire" in caplog.text


@pytest.mark.parametrize("candidates", [["cpu"], ["cpu", "torch"]])
def test_a_lasting_error_with_nothing_to_take_over_is_a_lost_device(monkeypatch, prepared, candidates):
    break_cpu_after(monkeypatch, 1, 100)
    prepared.hook = fail
    segmenter = load(*candidates)
    segmenter(USUAL)
    for _ in range(2):
        with pytest.raises(DeviceLost, match=r"cpu back end keeps failing.*on fire"):
            segmenter(USUAL)


@pytest.mark.parametrize("first", ["cpu", "torch"])
def test_a_folder_that_changes_under_a_running_model_poisons_nothing(tmp_path, monkeypatch, jobs_here, first):
    monkeypatch.setenv("INFORMER_CACHE", str(tmp_path / "cache"))
    source = ModelSource(shutil.copytree(MODEL, tmp_path / "model"))
    weights = tmp_path / "model/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32(0.5).tobytes())
    with pytest.raises(InformerError, match="changed since it was loaded"):
        Segmenter(source, [first], None, "fp32")
    assert not list(tmp_path.glob("cache/*.onnx"))
