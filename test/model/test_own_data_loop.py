"""From a team's logs to a model of its own, with the commands of docs/own-data.md."""

import json
from pathlib import Path

import numpy as np

from informer_model import Segmenter
from informer_model.core.model_info import read_info
from informer_model.data import cvat
from informer_model.data.class_list import read_class_list
from informer_model.data.frame_list import read_frame_list
from support.bags import CAMERA, raw, write_bag
from support.commands import informer
from support.own_data import TOY_FOLDER
from support.scenes import scene


def test_pick_correct_train_compare_and_ship(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    for name, seeds in (("monday", range(3)), ("tuesday", range(3, 12))):
        write_bag(Path("logs", name), [(CAMERA, seed, raw(seed, scene(seed)[0])) for seed in seeds])
    Path("ours.txt").write_text("0 road\n1 grass\n5 bollard\n")
    toy = ["--model", TOY_FOLDER, "--backend", "torch"]
    assert informer("select", "logs", "--count", 12, "--classes", "ours.txt", "--out", "picks", *toy) == 0

    # The correction: what the model called a cone and left blank is drawn as a bollard.
    rows = read_frame_list(Path("picks/frames.csv"))
    corrected = ((Path(row.image).stem, *scene(int(float(row.stamp)) - 100)) for row in rows)
    cvat.write_zip(Path("picks/export.zip"), read_class_list(Path("ours.txt"))[0], corrected)

    short = ["optimize={steps: 25, batch: 2, learning_rate: 0.01, warmup_steps: 0}", "loss.points=256", "workers=0"]
    settings = [f"init={TOY_FOLDER}", "augment={crop: 168x140, color: 0, night: 0}", "licence=CC BY 4.0", *short]
    assert informer("train", "finetune", "data=folder:picks/export.zip", "out=run", *settings) == 0
    log = capsys.readouterr().err
    assert f"holding out the 3 frames of {tmp_path / 'logs/monday'}" in log
    assert all(text in log for text in ("new: bollard (5)", "before: ", "paired interval"))

    outputs = ["--json", "scores.json", "--report", "report.html", "--worst", 1]
    assert informer("evaluate", *toy, "--model", "run/model", "--data", "folder:picks/export.zip", *outputs) == 0
    before, after = json.loads(Path("scores.json").read_text())
    assert before["iou"]["bollard"] == 0 and after["iou"]["bollard"] > 70 and after["difference"]["interval"][0] > 10
    assert "better than" in Path("report.html").read_text()

    assert informer("info", "run/model", "--json", "info.json") == 0
    shown = json.loads(Path("info.json").read_text())
    assert [(item["id"], item["name"]) for item in shown["classes"]] == [(0, "road"), (1, "grass"), (5, "bollard")]
    assert (shown["lineage"][-1]["name"], shown["lineage"][-1]["terms"]) == ("folder (export.zip)", "CC BY 4.0")
    assert shown["scores"][0]["frames"] == 3 and str(tmp_path) not in Path("run/model/README.md").read_text()

    # What is deployed is the calibrated confidence.
    info, calibrated = read_info(Path("run/model")), Segmenter.load("run/model", "torch")(scene(50)[0]).confidence
    Path("run/model/model.json").write_text(info.model_copy(update={"calibration": None}).model_dump_json())
    labels, uncalibrated = Segmenter.load("run/model", "torch")(scene(50)[0])
    assert (calibrated != uncalibrated).any()
    road, others = (curve.table()[uncalibrated] for curve in (info.calibration.road, info.calibration))
    np.testing.assert_array_equal(calibrated, np.where(labels == 0, road, others))
