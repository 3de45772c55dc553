import os
import re
import shutil
import subprocess

import pytest

from support.commands import python
from support.needs import ROOT, need, need_module

SHIPPED = (
    *(f"informer_model/{name}/weights.safetensors" for name in ("starter", "fast", "large")),
    "informer_model/recipes/starter.yaml",
    "informer_model/runtime/kernel/deformable_attention.cu",
    "informer_model/evaluation/report.html",
    "informer_ros/fastdds/udp_input.xml",
)


@pytest.fixture
def checkout(tmp_path):
    return shutil.copytree(
        ROOT,
        tmp_path / "src/informer_ros",
        ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "runs", "out", "build", "install", "log"),
    )


def test_pip_installs_a_copy_that_runs_away_from_the_checkout(checkout, tmp_path, toy_onnx, toy_data):
    site = tmp_path / "site"
    status, output = python(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        checkout,
        env={"PYTHONPATH": ""},
    )
    assert status == 0, output
    shutil.rmtree(checkout)
    assert all((site / name).is_file() for name in SHIPPED)
    away = {"cwd": tmp_path, "env": {"PYTHONPATH": str(site)}}
    assert python("-c", "import informer_model; print(informer_model.__file__)", **away)[1].startswith(str(site))
    status, output = python(
        site / "bin/informer", "segment", toy_data / "images/000.png", "--out", "out", "--model", toy_onnx, **away
    )
    assert status == 0 and (tmp_path / "out/labels/000.png").is_file(), output


def test_colcon_builds_it(checkout, tmp_path):
    need_module("colcon_ros")
    need_module("rclpy")
    status, output = python("-m", "colcon", "build", cwd=tmp_path, env={"PYTHONPATH": "", "COLCON_HOME": str(tmp_path)})
    assert status == 0, output
    prefix = tmp_path / "install/informer_ros"
    for name in (
        "share/informer_ros/launch/segment.launch.py",
        "share/informer_ros/config/segmenter.rviz",
        "lib/informer_ros/replay",
    ):
        assert (prefix / name).is_file()
    assert all(list(prefix.glob(f"**/{name}")) for name in SHIPPED)
    command = ". install/setup.sh && install/informer_ros/lib/informer_ros/segmenter --ros-args -p model:=absent"
    done = subprocess.run(
        ["sh", "-c", command], cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
    )
    assert done.returncode == 1 and "'absent' does not exist" in done.stderr, done.stderr


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize(
    ("version", "extras"),
    [
        ("3.11", "ros ros-generators test gpu int8 ray tensorrt"),
        ("3.12", "ros ros-generators test gpu int8 ray tensorrt-cu12"),
        ("3.10", "ros ros-generators test gpu int8 ray"),
        ("3.12", "ros-kilted"),
    ],
)
def test_the_pins_and_every_extra_resolve_beside_pypis_own_torch(checkout, tmp_path, machine, version, extras):
    """A CPU build of torch pins no NVIDIA package, and would hide a conflict. `===` rules that build out."""
    need_module("uv")
    (tmp_path / "torch.in").write_text(
        "torch===" + re.findall(r"torch==(\S+)", (ROOT / "constraints.txt").read_text())[0]
    )
    command = ["-m", "uv", "pip", "compile", "setup.py", tmp_path / "torch.in", "--constraint", "constraints.txt"]
    command += ["--no-python-downloads", "--python-version", version, "--python-platform", f"{machine}-manylinux_2_35"]
    status, output = python(*command, *(f"--extra={name}" for name in extras.split()), cwd=checkout)
    need(status == 0 or "No solution" in output, f"a package index: {output[-200:]}")
    assert status == 0 and "nvidia-cudnn" in output, output


def test_the_parts_that_run_on_gpu_machines_import_no_ros_bags_or_other_back_end():
    modules = "informer_model.training.run, informer_model.runtime.torch_backend, informer_model.cli.main"
    absent = {"rclpy", "rosbags", "mcap", "openvino", "onnx", "av", "tensorrt"}
    script = f"import sys, {modules}; print({absent} & set(sys.modules))"
    assert python("-c", script) == (0, "set()\n")
