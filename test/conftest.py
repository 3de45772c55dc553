import os
import signal
from pathlib import Path

import pytest

from informer_ros.local_node import isolate
from support.scenes import write_folder_set

isolate()
if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # A domain of its own, outside the range of the demo's.
    os.environ["ROS_DOMAIN_ID"] = str(20 + int(worker.removeprefix("gw")) % 40)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does
# A background job inherits an ignored Ctrl-C, and would hand that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Tests run several processes at once, and threads that spin while they wait would starve the others.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_configure(config):
    # A process cannot give a GPU back, so it runs either the tests that need one or the others.
    if config.getoption("markexpr").split()[:1] != ["gpu"]:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    from informer_model.runtime.backend import has_gpu

    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU, and `make test-gpu`")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["INFORMER_CACHE"] = str(folder := tmp_path_factory.mktemp("cache"))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    return folder


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return write_folder_set(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory, toy_data):
    from support.toy import train_toy

    return train_toy(tmp_path_factory.mktemp("toy_run"), toy_data)


@pytest.fixture(scope="session")
def toy_onnx(request, tmp_path_factory):
    """That model, exported. `make compat` hands one in, for a Python without torch."""
    if given := os.environ.get("INFORMER_TOY_ONNX"):
        return Path(given)
    from support.commands import informer

    path = tmp_path_factory.mktemp("export") / "toy.onnx"
    assert informer("export", "--model", request.getfixturevalue("toy_model"), "--out", path) == 0
    return path


@pytest.fixture(scope="session")
def imported_model(tmp_path_factory):
    """A random Swin Mask2Former, through `informer import-model`."""
    from support.commands import informer
    from support.models import mask2former

    folder = tmp_path_factory.mktemp("imported")
    original = mask2former()
    as_metas = {name: weight for name, weight in original.state_dict().items() if ".swin.layernorm." not in name}
    original.save_pretrained(folder / "original", state_dict=as_metas)
    assert informer("import-model", folder / "original", "--out", folder / "model") == 0
    return folder / "model"
