"""The names that the release at ef05cb7 offered. Its node parameters and topics are in test/ros."""

import inspect
import re

import pytest
import typer

import informer_model
from informer_model.cli.main import app
from informer_model.training.config import load_config
from informer_ros.launch_plan import ARGUMENTS
from support.commands import python
from support.needs import ROOT

MODEL_FLAGS = "--model --backend --precision --size --overwrite"
FLAGS = {
    "segment": f"--out --topic --outputs --every --shard {MODEL_FLAGS}",
    "evaluate": f"--data --groups --json --worst --pictures {MODEL_FLAGS}",
    "train": "",
    "import-model": "--out",
    "ablation": "--config --seeds",
    "export": "--out --plugin --model --precision --size --overwrite",
    "build-engine": "--model --precision --size --frames",
    "benchmark": f"--frames --json {MODEL_FLAGS}",
}
RECIPES = (
    "ablation cityscapes cityscapes_dinov2 finetune gta5 gta5_dinov2 starter starter_refine "
    "table4_dn table4_en table4_en_dn table4_no_norm"
)


def test_the_python_names():
    assert informer_model.Segmentation._fields == ("labels", "confidence")
    assert issubclass(informer_model.InformerError, Exception)
    arguments = inspect.signature(informer_model.Segmenter.load).parameters.values()
    assert [(item.name, item.default) for item in arguments][:4] == [
        ("model", "starter"),
        ("backend", "auto"),
        ("size", None),
        ("precision", "auto"),
    ]


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(command):
    offered = {flag for item in typer.main.get_command(app).commands[command].params for flag in item.opts}
    assert offered >= set(FLAGS[command].split())


@pytest.mark.parametrize(
    "module", ["informer_model", "informer_model.benchmark.logs", "informer_ros.benchmark", "informer_ros.demo"]
)
def test_modules_that_run(module):
    status, output = python("-m", module, "--help")
    assert status == 0 and "usage" in output.lower(), output


@pytest.mark.parametrize("name", RECIPES.split())
def test_recipes(name):
    assert (ROOT / f"informer_model/recipes/{name}.yaml").is_file()
    needs = {"finetune": ["data=folder:x"], "starter_refine": ["init=starter"]}
    assert load_config(name, needs.get(name, [])).out.name == name


def test_paths_targets_scripts_and_launch_arguments():
    for path in ("informer_ros/fastdds/udp_input.xml", "informer_ros/fastdds/shared_memory.xml"):
        assert (ROOT / path).is_file()
    assert (ROOT / "informer_model/starter/model.json").is_file()
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert targets >= {"demo", "test", "test-gpu", "benchmark", "soak", "compat", "starter", "ablation"}
    assert set(re.findall(r'"(\w+) = informer', (ROOT / "setup.py").read_text())) >= {"informer", "segmenter", "replay"}
    released = {"image_topics", "params_file", "input", "loop", "rviz", "model", "backend", "precision", "size"}
    assert ARGUMENTS.keys() >= released
