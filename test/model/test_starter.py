"""The model that ships, with its real backbone from the hub."""

import numpy as np
import pytest

from informer_model import InformerError, Segmenter
from informer_model.core.classes import CITYSCAPES
from informer_model.core.model_info import STARTER, read_info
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


def test_it_is_small_and_is_what_its_recipe_and_card_say():
    assert sum(path.stat().st_size for path in STARTER.iterdir()) <= 8_000_000
    assert INFO.architecture == load_config("starter").architecture
    assert INFO.architecture.encoder_norm and INFO.architecture.decoder_norm
    card = (STARTER / "README.md").read_text()
    assert all(item == CITYSCAPES[item.name] and item.name in card for item in INFO.classes)
    assert "on-commercial" in card and "not fit to steer a vehicle" in card


def test_it_reads_the_drawn_street(starter):
    labels = starter(street.draw_frame(0)).labels
    places = {"sky": (480, 40), "road": (480, 500), "car": (480, 335), "building": (40, 100), "vegetation": (190, 160)}
    assert {name: labels[y, x] for name, (x, y) in places.items()} == {name: CITYSCAPES[name].id for name in places}


def test_it_keeps_its_score_in_cities_that_it_never_saw(starter):
    assert evaluate(starter, open_dataset(f"bdd100k:{real_data() / 'bdd100k'}"), groups=True)["miou"] >= 52


def test_back_ends_agree_on_real_frames(starter):
    frames = [read_rgb(path) for path in sorted((real_data() / "idda/rain/images").iterdir())[:3]]
    reference = list(map(Segmenter.load(backend="torch", precision="fp32"), frames))
    for segmenter, least in ((Segmenter.load(backend="cpu", precision="fp32"), 0.999), (starter, 0.99)):
        for frame, expected in zip(frames, reference, strict=True):
            assert np.mean(segmenter(frame).labels == expected.labels) >= least


def test_another_backbone_under_the_same_name_is_refused(starter):
    other = INFO.model_copy(update={"hub_backbone": INFO.hub_backbone.model_copy(update={"sha256": "0" * 64})})
    with pytest.raises(InformerError, match="not the backbone"):
        stored_backbone(STARTER, other)
