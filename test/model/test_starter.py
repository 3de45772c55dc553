"""The models that ship, with their real backbones from the hub."""

import numpy as np
import pytest

from informer_model import InformerError, Segmenter
from informer_model.core.classes import CITYSCAPES
from informer_model.core.model_info import SHIPPED, STARTER, read_info
from informer_model.data.datasets import open_dataset
from informer_model.evaluation.evaluate import evaluate
from informer_model.media import street
from informer_model.media.images import read_rgb
from informer_model.network.storage import stored_backbone
from informer_model.training.config import load_config
from support.needs import need, real_data

INFO = read_info(STARTER)


@pytest.fixture(scope="module")
def starter():
    try:
        stored_backbone(STARTER, INFO)
    except InformerError as error:
        need(False, f"the hub: {error}")
    return Segmenter.load()


def with_instance_head(architecture, recipe="instances"):
    return architecture.model_copy(update={"instance_width": load_config(recipe).architecture.instance_width})


@pytest.mark.parametrize(
    ("name", "recipe", "head_recipe"),
    [
        ("starter", "starter_finish", "instances"),
        ("fast", "fast_finish", "instances_fast"),
        ("large", "large_settle", "instances_large"),
    ],
)
def test_each_is_small_and_is_what_its_recipes_and_card_say(name, recipe, head_recipe):
    info = read_info(SHIPPED[name])
    config = load_config(recipe, ["init=null"])
    assert sum(path.stat().st_size for path in SHIPPED[name].iterdir()) <= 8_000_000
    assert (info.architecture, info.size) == (with_instance_head(config.architecture, head_recipe), config.size)
    assert info.architecture.instance_width and any("cityscapes" in title for title in info.training_data)
    assert info.architecture.encoder_norm and info.architecture.decoder_norm
    assert (
        info.network_classes == [CITYSCAPES[item] for item in config.classes or CITYSCAPES] + config.hazards.classes()
    )
    assert info.calibration
    card, parts = (SHIPPED[name] / "README.md").read_text(), info.parts()
    assert "on-commercial" in card and "not fit to steer a vehicle" in card
    assert info.architecture.backbone.source in [part.name for part in parts]
    assert any(part.labelled_by for part in parts) == ("model-labelled" in card) == (name != "large")


@pytest.mark.parametrize("name", ["starter", "fast", "large"])
def test_each_reads_the_drawn_street(starter, name):
    segmenter = starter if name == "starter" else Segmenter.load(name, "torch", None if name == "fast" else 252)
    labels = segmenter(street.draw_frame(0)).labels
    places = {"sky": (480, 40), "road": (480, 500), "car": (480, 335), "building": (40, 100), "vegetation": (190, 160)}
    assert {name: labels[y, x] for name, (x, y) in places.items()} == {name: CITYSCAPES[name].id for name in places}


def test_the_fast_one_keeps_its_score(starter):
    frames = open_dataset(f"bdd100k:{real_data() / 'bdd100k'}")
    assert evaluate(Segmenter.load("fast", "torch"), frames, groups=True)["miou"] >= 52


def test_back_ends_agree_on_real_frames(starter):
    frames = [read_rgb(path) for path in sorted((real_data() / "idda/rain/images").iterdir())[:2]]
    reference = list(map(Segmenter.load(backend="torch", precision="fp32"), frames))
    for segmenter, least in ((Segmenter.load(backend="cpu", precision="fp32"), 0.999), (starter, 0.99)):
        for frame, expected in zip(frames, reference, strict=True):
            assert np.mean(segmenter(frame).labels == expected.labels) >= least


def test_another_backbone_under_the_same_name_is_refused(starter):
    other = INFO.model_copy(update={"hub_backbone": INFO.hub_backbone.model_copy(update={"sha256": "0" * 64})})
    with pytest.raises(InformerError, match="not the backbone"):
        stored_backbone(STARTER, other)
