"""Obstacles, a blocked lens and the own vehicle, and things that a user's classes leave out."""

import json
import shutil

import cv2
import numpy as np
import pytest

from informer_model import Segmenter
from informer_model.core.classes import BLOCKED_LENS, CITYSCAPES, IGNORE, OBSTACLE, OWN_VEHICLE, UNLABELLED
from informer_model.core.model_info import read_info
from informer_model.core.sizes import Size
from informer_model.data.audit import audit
from informer_model.data.augment import Augmentation
from informer_model.data.cutouts import open_cutouts
from informer_model.data.datasets import open_dataset
from informer_model.data.mixture import Mixture
from informer_model.data.staging.canvas import Canvas
from informer_model.data.staging.pavements import asphalt_the_sidewalk
from informer_model.data.staging.reflections import add_reflections
from informer_model.data.staging.stage import Hazards
from informer_model.data.staging.weather import add_snow, wet_the_glass, wet_the_ground
from informer_model.media.images import write_image
from informer_model.runtime.outputs import UNKNOWN_REASON, UnknownReason
from informer_model.training.config import load_config
from support.commands import informer
from support.engines import assert_tensorrt_builds
from support.models import write_recipe
from support.own_data import TOY_FOLDER
from support.scenes import CONE, GRASS, ROAD, scene

CLASSES = [*CITYSCAPES.values(), OBSTACLE, OWN_VEHICLE, BLOCKED_LENS]
SHORT = ["optimize={batch: 2, learning_rate: 0.005, warmup_steps: 0}", "augment={crop: 168x140, color: 0, night: 0}"]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Sky over road, as a BDD100K set, and a COCO set with one red square."""
    root = tmp_path_factory.mktemp("street")
    labels = np.repeat(np.uint8([10] * 80 + [0] * 120)[:, None], 320, 1)
    write_image(root / "labels/train/a.png", labels)
    write_image(root / "images/train/a.png", np.where(labels[..., None], (90, 140, 230), 110).astype(np.uint8))
    write_image(root / "train/a.png", np.full((80, 80, 3), (255, 0, 0), np.uint8))
    square = {"image_id": 1, "iscrowd": 0, "area": 3600, "segmentation": [[9, 9, 69, 9, 69, 69, 9, 69]]}
    kinds = ["person", "toilet", "suitcase", "bench", "cow", "chair", "oven", "sink", "tv", "book", "cat"]
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 80, "height": 80}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(kinds)],
        "annotations": [{"id": number, "category_id": number, **square} for number in range(len(kinds))],
    }
    (root / "annotations").mkdir()
    (root / "annotations/instances_train.json").write_text(json.dumps(coco))
    return root


def samples(street, count=30, **chances):
    dataset, plain = audit(open_dataset(f"bdd100k:{street}:train")), Augmentation(color=0, scale=(1, 1))
    cutouts = [open_cutouts(f"coco:{street}")]
    mixture = Mixture([dataset], None, CLASSES, (320, 200), plain, 0, Hazards(**chances), cutouts)
    names = np.array([CLASSES[row.argmax()].name for row in mixture.membership] + [""] * 256)
    for seed in range(count):
        image, targets = mixture.sample(Size(320, 200), np.random.default_rng(seed))
        yield image, names[targets]


def test_cut_outs_leave_out_named_classes_and_hold_out_whole_kinds(street):
    trained, held_out = (open_cutouts(f"coco:{street}", held_out=flag).readers for flag in (False, True))
    assert len(trained) + len(held_out) == 10 and trained and held_out
    assert trained[0]().mask.shape == (60, 60)


def test_obstacles_stand_on_the_road_and_are_larger_nearby(street):
    feet, heights, changed_road = [], [], 0
    for image, names in samples(street, 60, obstacle=1):
        _, _, stats, _ = cv2.connectedComponentsWithStats((names == "obstacle").astype(np.uint8))
        feet, heights = [*feet, *(stats[1:, 1] + stats[1:, 3])], [*heights, *stats[1:, 3]]
        changed_road += np.ptp(image[names == "road"]) > 30
    assert min(feet) >= 80 and np.corrcoef(feet, heights)[0, 1] > 0.4 and changed_road > 50


def test_a_bonnet_lies_along_the_bottom_and_soiling_anywhere(street):
    bonnets = np.mean([names == OWN_VEHICLE.name for _, names in samples(street, own_vehicle=1)], 0)
    assert bonnets[-1].mean() > 0.8 and not bonnets[:100].any()
    soiled = np.array([names == BLOCKED_LENS.name for _, names in samples(street, 60, blocked_lens=1)])
    assert soiled.any(0).all() and soiled.mean((1, 2)).min() < 0.1 < 0.7 < soiled.mean((1, 2)).max()


def test_by_night_an_open_sky_replaces_buildings_but_no_pole_and_no_road(tmp_path):
    labels = np.repeat(np.uint8([10] * 2 + [2] * 108 + [0] * 90)[:, None], 320, 1)
    labels[20:110, 156:164] = 5
    write_image(tmp_path / "labels/train/a.png", labels)
    write_image(tmp_path / "images/train/a.png", np.full((200, 320, 3), 150, np.uint8))
    night = Augmentation(scale=(1, 1), flip=0, unlit=1, open_sky=1)
    mixture = Mixture([audit(open_dataset(f"bdd100k:{tmp_path}:train"))], None, CLASSES, (320, 200), night)
    samples = [mixture.sample(Size(320, 200), np.random.default_rng(seed))[1] for seed in range(10)]
    ids = mixture.membership.argmax(1)[np.stack(samples)]
    assert np.mean(ids == 10) > 0.1 and np.all((ids == labels) | ((labels == 2) & (ids == 10)))


def test_snow_heaps_beside_the_road_and_a_wet_road_mirrors_the_sky():
    targets = np.repeat(np.uint8([10] * 80 + [0] * 120)[:, None], 320, 1)
    targets[80:, :100] = 1
    road, sidewalk, sky = (targets == label for label in (0, 1, 10))
    for seed in range(5):
        image = np.where(sky[..., None], (90, 140, 230), 90).astype(np.float32)
        snowy, wet = (Canvas(image.copy(), targets.copy(), 80, np.arange(256) < 2) for _ in range(2))
        add_snow(snowy, road, np.random.default_rng(seed))
        wet_the_ground(wet, np.random.default_rng(seed))
        assert snowy.image[sidewalk].mean() > snowy.image[road].mean() >= 89.9
        red, _, blue = wet.image[road].mean(0)
        assert blue > red + 10 and np.array_equal(wet.image[:70], image[:70])
        assert np.array_equal(snowy.targets, targets) and np.array_equal(wet.targets, targets)


def test_an_asphalt_sidewalk_keeps_its_kerb_and_takes_no_lane_line():
    targets = np.repeat(np.uint8([[1] * 100 + [0] * 220]), 200, 0)
    image = np.where(targets[..., None], (180, 60, 60), 90).astype(np.float32)
    image[:, 140:146] = 250
    canvas = Canvas(image.copy(), targets, 0, np.arange(256) < 2)
    asphalt_the_sidewalk(canvas, targets == 0, targets == 1, np.random.default_rng(0))
    assert np.ptp(canvas.image[:, :60]) < 1 and 75 < canvas.image[0, 0, 0] < 110
    assert np.array_equal(canvas.image[50:, 96:], image[50:, 96:])


def test_a_wet_windscreen_softens_the_scene_and_still_shows_it():
    squares = np.where((np.indices((200, 320)) // 40).sum(0) % 2, 200, 50)
    image = np.repeat(squares[..., None], 3, 2).astype(np.float32)
    for seed in range(5):
        canvas = Canvas(image.copy(), np.zeros((200, 320), np.uint8), 80, np.arange(256) == 0)
        wet_the_glass(canvas, np.random.default_rng(seed))
        assert canvas.image.std() < 0.97 * image.std() and not canvas.targets.any()
        assert np.corrcoef(canvas.image.ravel(), image.ravel())[0, 1] > 0.8


def test_a_reflection_adds_light_and_hides_nothing():
    stripes = np.where(np.indices((200, 320))[1] % 2, 100, 50)
    image = np.repeat(stripes[..., None], 3, 2).astype(np.float32)
    for seed in range(5):
        canvas = Canvas(image.copy(), np.zeros((200, 320), np.uint8), 80, np.arange(256) == 0)
        add_reflections(canvas, np.random.default_rng(seed))
        added = canvas.image - image
        assert added.min() > -0.01 and added.max() > 5 and not canvas.targets.any()
        assert (canvas.image[:, 1::2] - canvas.image[:, ::2]).min() > 20


@pytest.mark.parametrize("weather", ["snow", "wet", "reflection"])
def test_weather_changes_the_road_far_more_than_camera_noise_does_and_no_label(street, weather):
    # A chance that is all but 0 still brings the camera's effects.
    dry, changed = (list(samples(street, 12, **{weather: chance})) for chance in (1e-9, 1))
    spreads = [np.mean([image[90:].std() for image, _ in drawn]) for drawn in (dry, changed)]
    assert spreads[1] > 3 * spreads[0] > 0
    assert all(np.array_equal(names, dry[0][1]) for _, names in changed)


def test_a_median_is_a_wall_or_a_fence(street):
    seen = {name for _, names in samples(street, barrier=1) for name in np.unique(names)}
    assert seen == {"sky", "road", "wall", "fence"}


@pytest.fixture(scope="module")
def with_hazards(toy_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("hazards") / "run"
    hazards = "hazards={obstacle: 0.1, blocked_lens: 0.6, own_vehicle: 0.1}"
    merging = "architecture={separable: true, backbone: {merge_share: 0.5}}"
    settings = [f"init={TOY_FOLDER}", f"data=folder:{toy_data}", f"out={out}", "workers=0", *SHORT]
    assert informer("train", "finetune", *settings, hazards, merging, "optimize.steps=200") == 0
    return out / "model"


@pytest.mark.parametrize("backend", ["torch", "cpu"])
def test_a_soiled_part_is_unknown_and_the_model_says_why(with_hazards, backend):
    image, truth = scene(100)
    image[:, :90] = (60, 45, 25)
    outputs = Segmenter.load(with_hazards, backend, precision="fp32").outputs(image)
    soiled = {name: output[:, :80] for name, output in outputs.items()}
    unknown = soiled["labels"] == IGNORE
    assert unknown.mean() > 0.9 and not soiled["confidence"][unknown].any()
    assert np.mean(soiled[UNKNOWN_REASON] == UnknownReason.BLOCKED) > 0.8
    assert np.mean(outputs["labels"][:, 110:] == truth[:, 110:]) > 0.8


def test_nvidias_builder_takes_merged_tokens_and_the_third_output(with_hazards, tmp_path):
    assert_tensorrt_builds(with_hazards, tmp_path)


def test_fine_tuning_keeps_the_hazards_unless_the_user_opts_out(with_hazards, toy_data, tmp_path):
    settings = [f"init={with_hazards}", f"data=folder:{toy_data}", "optimize.steps=1", "workers=0", "holdout=0", *SHORT]
    assert informer("train", "finetune", *settings, f"out={tmp_path / 'run'}", "hazards.own_vehicle=0") == 0
    info = read_info(tmp_path / "run/model")
    assert [item.id for item in info.classes] == [0, 1, 5, 19] and info.unknown_classes == [BLOCKED_LENS]


def test_a_run_folder_from_before_the_hazards_resumes_without_them(with_hazards):
    config = load_config(str(TOY_FOLDER.parent / "run/config.yaml"), [f"init={with_hazards}"])
    assert not config.hazards.classes() and not config.loss.unlabelled_weight
    assert config.architecture == read_info(TOY_FOLDER).architecture


@pytest.mark.parametrize("start", ["fine-tuned", "from scratch"])
def test_what_own_classes_leave_unlabelled_does_not_become_road(toy_data, tmp_path, start):
    data = shutil.copytree(toy_data, tmp_path / "data")
    (data / "classes.txt").write_text("0 road\n1 grass\n")
    for number in range(12):
        labels = scene(number)[1]
        write_image(data / f"masks/{number:03d}.png", np.where(labels == CONE, IGNORE, labels).astype(np.uint8))
    recipe = [write_recipe(tmp_path, data, queries="per_class", detail_width=8)]
    if start == "fine-tuned":
        recipe = ["finetune", f"init={TOY_FOLDER}", f"data=folder:{data}", f"out={tmp_path / 'run'}", *SHORT]
    assert informer("train", *recipe, "optimize.steps=80", "workers=0") == 0
    assert read_info(tmp_path / "run/model").unknown_classes[-1] == UNLABELLED
    segmenter = Segmenter.load(tmp_path / "run/model", "torch")
    images, truths = zip(*map(scene, range(100, 106)), strict=True)
    labels, confidence = np.array(list(map(segmenter, images))).swapaxes(0, 1)
    truths = np.array(truths)
    assert ((labels == ROAD) & (confidence >= 0.7 * 255))[truths == CONE].mean() < 0.01
    assert (labels == truths)[np.isin(truths, (ROAD, GRASS))].mean() > 0.93
