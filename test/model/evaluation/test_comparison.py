import json
import shutil

import numpy as np
import pytest

from informer_model.core.classes import CITYSCAPES
from informer_model.data.label_sets import TRAIN_IDS
from informer_model.evaluation.scores import Scorer
from informer_model.media.images import write_image
from support.commands import informer
from support.own_data import TOY_FOLDER, in_browser
from support.scenes import scene

MARKUP = '<img src=x onerror="document.title=1">{{7*7}}'


def test_pairing_shows_a_small_steady_gain_that_separate_intervals_hide():
    rng, truth = np.random.default_rng(0), np.arange(400, dtype=np.uint8)[None] % 2
    worse, better = (Scorer(TRAIN_IDS.meanings, list(CITYSCAPES.values()), False) for _ in range(2))
    for wrong in rng.integers(10, 200, 30):
        for scorer, count in ((worse, wrong), (better, wrong - 4)):
            scorer.add(truth, np.where(np.arange(400) < count, 1 - truth, truth))
    low, high = better.interval_of_gain(worse)
    assert better.interval()[0] < worse.miou() and 0 < low < better.miou() - worse.miou() < high < 2


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The toy, and a twin that takes grass for road and road for grass, on a set with markup for names."""
    folder = tmp_path_factory.mktemp("compared")
    for number in range(4):
        image, labels = scene(number)
        write_image(folder / f"set/images/{number}{MARKUP}.png", image)
        write_image(folder / f"set/masks/{number}{MARKUP}.png", labels)
    (folder / "set/classes.csv").write_text(f"id\tname\n0\troad\n1\tgrass\n5\tcone\n6\t{MARKUP}")
    twin = shutil.copytree(TOY_FOLDER, folder / "<b>twin")
    record = json.loads((twin / "model.json").read_text())
    record["classes"][0]["name"], record["classes"][1]["name"] = "grass", "road"
    (twin / "model.json").write_text(json.dumps(record))
    outputs = ["--json", folder / "scores.json", "--report", folder / "report.html", "--worst", 2]
    models = ["--model", twin, "--model", TOY_FOLDER, "--backend", "torch"]
    assert informer("evaluate", *models, "--data", f"folder:{folder / 'set'}", *outputs) == 0
    return folder


def test_every_model_is_scored_named_and_compared_with_the_first(compared):
    twin, toy = json.loads((compared / "scores.json").read_text())
    assert (twin["model"], toy["model"]) == (str(compared / "<b>twin"), str(TOY_FOLDER)) and "difference" not in twin
    assert toy["miou"] > 95 and twin["miou"] < 35 and toy["calibration_error"] < 0.05 < twin["calibration_error"]
    difference = toy["difference"]
    assert difference["from"] == twin["model"] and difference["miou"] == toy["miou"] - twin["miou"]
    assert 55 < difference["interval"][0] <= difference["miou"] <= difference["interval"][1]


def test_the_report_in_a_browser(compared):
    seen = in_browser(
        compared / "report.html",
        """{
            title: page.title,
            text: page.body.innerText,
            pictures: [...page.images].map(image => [image.src.slice(0, 11), image.naturalWidth]),
            confusion: [...page.querySelector('.confusion').rows[1].cells].map(cell => cell.innerText),
            dots: [...page.querySelectorAll('svg')].map(chart => chart.querySelectorAll('circle').length),
            overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
            foreign: page.querySelectorAll('script, [onerror], [href^=http], [src^=http]').length,
        }""",
    )
    assert seen["title"] == "Segmentation scores" and not seen["foreign"] and not seen["overflows"]
    assert seen["pictures"] == [["data:image/", 224]] * 20  # 2 lists of 2 frames: frame, truth, 2 models and errors
    for expected in (f"{MARKUP}\t-", f"{MARKUP}.png", f"is better than {compared}/<b>twin", "Most changed frames"):
        assert expected in seen["text"]
    assert seen["confusion"][0] == "road" and int(seen["confusion"][2]) > 95
    assert len(seen["dots"]) == 2 and min(seen["dots"]) > 2


def test_a_model_that_cannot_be_scored_loses_no_other_score(toy_data, tmp_path):
    (shutil.copytree(toy_data, tmp_path / "other") / "classes.txt").write_text("0 a\n1 b\n5 c")
    sets = ["--data", f"folder:{toy_data}", f"folder:{tmp_path / 'other'}"]
    options = ["--model", TOY_FOLDER, "--backend", "torch", "--worst", 1, "--report", tmp_path / "report.html"]
    assert informer("evaluate", *sets, *options) == 3
    assert (tmp_path / "report.html").read_text().count("<section>") == 1
