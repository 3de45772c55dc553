import json
import re
import shutil

import pytest

from informer_model.core.files import sha256
from informer_model.core.lineage import data_part, is_non_commercial, non_commercial, teacher_parts, weights_part
from informer_model.core.model_info import SHIPPED, STARTER, read_info
from informer_model.data.datasets import open_dataset
from informer_model.evaluation.facts import fact_sheet
from informer_model.training.card import with_lineage
from support.commands import informer, refused
from support.needs import ROOT
from support.own_data import TOY_FILE, TOY_FOLDER


def changed_model(tmp_path, **changes):
    folder = shutil.copytree(TOY_FOLDER, tmp_path / "model")
    (folder / "model.json").write_text(json.dumps(json.loads((folder / "model.json").read_text()) | changes))
    return folder


def info_of(model, tmp_path):
    assert informer("info", model, "--json", tmp_path / "info.json", "--overwrite") == 0
    return json.loads((tmp_path / "info.json").read_text())


def test_info_shows_classes_size_scores_hash_and_what_is_unknown(tmp_path, capsys):
    shown = info_of(TOY_FILE, tmp_path)
    assert (shown["sha256"], shown["size"], shown["non_commercial"]) == (sha256(TOY_FILE), "224x168", None)
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("cone", "224x168", "98.0", shown["sha256"], "It is unknown whether"))
    starter = info_of("starter", tmp_path)
    assert starter["non_commercial"] and "CC BY-NC-SA 3.0" in [part["terms"] for part in starter["lineage"]]


def test_an_old_record_is_judged_by_its_data_and_not_its_licence_line(tmp_path):
    shown = info_of(changed_model(tmp_path, training_data=["kitti training", "folder"], licence="MIT"), tmp_path)
    assert [part["non_commercial"] for part in shown["lineage"]] == [None, True, None] and shown["non_commercial"]


def test_an_imported_model_has_the_unknown_terms_of_its_source(tmp_path):
    shown = info_of(changed_model(tmp_path, training_data=[], licence="that of facebook/mask2former"), tmp_path)
    assert [(part["name"], part["terms"]) for part in shown["lineage"]] == [("facebook/mask2former", "unknown")]


def test_terms_come_from_what_a_run_used(toy_data):
    starter, data = read_info(STARTER), [open_dataset(f"folder:{toy_data}")]
    backbone = starter.architecture.backbone.model_copy(update={"source": "facebook/dinov2-small"})
    architecture = starter.architecture.model_copy(update={"backbone": backbone})
    ours = starter.model_copy(update={"licence": "CC BY 4.0", "architecture": architecture})
    scratch, tuned = with_lineage(ours, None, data), with_lineage(ours, starter, data)
    assert non_commercial(scratch.parts()) is False and scratch.licence == "CC BY 4.0"
    assert non_commercial(tuned.parts()) and tuned.licence.startswith("Non-commercial")
    taught = with_lineage(
        ours, None, [], [*teacher_parts("starter", starter.parts()), data_part("logs", None, "starter")]
    )
    assert non_commercial(taught.parts()) and taught.lineage[-1].labelled_by == "starter"
    assert {part.through for part in taught.lineage if "kitti" in part.name} == {"starter"}
    grafted = with_lineage(read_info(SHIPPED["large"]), starter, data)
    assert {"facebook/dinov2-base", "facebook/dinov2-small"} <= {part.name for part in grafted.parts()}
    assert weights_part("backbone", "/home/me/weights/dino").name == "weights/dino"


@pytest.mark.parametrize("text", ["owner/copy", "\ufeffowner/copy \r\nfetched in May\r\n", "\n owner/copy\n"])
def test_a_copy_is_named_once_in_the_lineage(toy_data, tmp_path, text):
    name = f"folder:{shutil.copytree(toy_data, tmp_path / 'frames')}"
    parent = with_lineage(read_info(TOY_FOLDER), None, [open_dataset(name)])
    (tmp_path / "frames/ORIGIN.txt").write_bytes(text.encode())
    child = with_lineage(parent, parent, [open_dataset(name)])
    assert [part.origin for part in child.lineage if part.role == "data"] == ["owner/copy"]
    assert "from owner/copy" in fact_sheet(child, [])


@pytest.mark.parametrize(
    ("terms", "answer"),
    [
        ("CC BY-NC 4.0", True),
        ("Research use", True),
        ("CC BY 4.0", False),
        ("Apache-2.0", False),
        ("MIT, but ask us", None),
    ],
)
def test_only_plain_terms_count_as_commercial(terms, answer):
    assert is_non_commercial(terms) is answer


@pytest.mark.parametrize(
    "changes",
    [
        {"size": [10**9, 10**9]},
        {"size": [-1, 168]},
        {"size": None},
        {"architecture": {"width": 32 * 10**8}},
        {"architecture": {"width": 1024, "query_ffn": 8192, "query_layers": 32}},
        {"classes": [{"id": 0, "name": "a", "color": [0, 0, 0]}] * 300},
        {"calibration": {"low": 1e300}},
        {"licence": "x" * (5 << 20)},
        {"scores": [{"miou": "high"}]},
    ],
)
def test_an_absurd_record_is_refused(tmp_path, changes):
    assert "damaged" in refused("info", changed_model(tmp_path, **changes))


def test_a_record_nested_without_end_is_refused(tmp_path):
    (tmp_path / "model.json").write_text("[" * 100_000)
    assert "damaged" in refused("info", tmp_path)


def test_the_version_is_that_of_the_package(capsys):
    assert informer("--version") == 0
    assert capsys.readouterr().out.split()[1] == re.search(r"<version>(.*)<", (ROOT / "package.xml").read_text())[1]
