"""Learning from unlabelled frames. The teacher is a trained toy."""

import json
import shutil

import cv2
import numpy as np
import pytest

from informer_model import InformerError, Segmenter
from informer_model.core.classes import CITYSCAPES, IGNORE
from informer_model.core.model_info import SHIPPED, read_info
from informer_model.data.audit import audit
from informer_model.data.augment import Augmentation
from informer_model.data.datasets import open_dataset
from informer_model.data.mixture import Mixture
from informer_model.media import street
from informer_model.media.images import write_image
from informer_model.training.config import load_config
from informer_model.training.detector import Box, Detector, refine
from informer_model.training.start import choose_classes
from informer_model.training.teacher import Teacher
from support.bags import raw, write_bag
from support.commands import informer, refused
from support.models import write_recipe
from support.needs import ROOT, need
from support.scenes import scene

TOY = ROOT / "test/released/files/model"
CLASSES = read_info(TOY).classes


@pytest.fixture
def logs(tmp_path):
    for number in range(6):
        write_image(tmp_path / f"logs/{number}.png", scene(200 + number)[0])
    return tmp_path / "logs"


def teacher_of(logs, *settings):
    given = [f"unlabelled={logs}", f"init={TOY}", f"teacher={TOY}.onnx", f"out={logs.parent / 'run'}", *settings]
    return Teacher(load_config("adapt", given), CLASSES)


def test_a_student_learns_from_images_and_a_bag_without_any_label(logs, toy_data, tmp_path):
    write_bag(logs / "drive", [("/camera/image", number, raw(number, scene(number)[0])) for number in range(4)])
    recipe = write_recipe(tmp_path, toy_data, queries="per_class", pixel_layers=0, query_layers=1)
    assert informer("train", recipe, "data=[]", f"unlabelled={logs}", f"teacher={TOY}.onnx", "optimize.steps=40") == 0
    assert len(list((tmp_path / "run/teacher_labels").rglob("*.png"))) == 10
    image, labels = scene(100)
    assert np.mean(Segmenter.load(tmp_path / "run/model", "torch")(image).labels == labels) > 0.9
    lineage = read_info(tmp_path / "run/model").lineage
    assert [part.labelled_by for part in lineage if part.name.endswith("logs")] == ["files/model.onnx"]
    assert any(part.through == "files/model.onnx" for part in lineage)
    assert str(tmp_path / "logs") not in (tmp_path / "run/model/config.yaml").read_text()


def test_a_model_with_its_own_classes_teaches_itself_and_keeps_them(logs, toy_data, tmp_path):
    settings = [f"unlabelled={logs}", f"init={TOY}", f"data=folder:{toy_data}", f"out={logs / 'run'}", "workers=0"]
    assert informer("train", "adapt", *settings, "optimize.steps=2", "augment.crop=168x140") == 0
    info = read_info(logs / "run/model")
    assert info.classes == CLASSES and info.calibration and info.scores[0]["miou"] > 70
    assert [part.name for part in info.lineage if part.role == "teacher"] == ["files/model"]


def test_the_cache_goes_on_where_it_stopped_and_only_with_the_same_teaching(logs, monkeypatch):
    seen, label = [], Teacher.label

    def stopping(self, image):
        seen.append(image)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return label(self, image)

    monkeypatch.setattr(Teacher, "label", stopping)
    with pytest.raises(KeyboardInterrupt):
        teacher_of(logs).datasets()
    [dataset] = teacher_of(logs).datasets()
    assert len(dataset.pairs) == 6 and len(seen) == 7
    assert len(teacher_of(logs, "teaching.frames=3").datasets()[0].pairs) == 3 and len(seen) == 7
    shutil.rmtree(logs)
    assert teacher_of(logs).datasets()[0].pairs == dataset.pairs
    with pytest.raises(InformerError, match=r"other settings \(size\)"):
        teacher_of(logs, "teaching.size=112")


def test_a_stopped_run_keeps_its_labels_when_an_upgrade_replaces_the_bundled_teacher(logs, tmp_path, monkeypatch):
    monkeypatch.setitem(SHIPPED, "large", TOY)
    [dataset] = teacher_of(logs, "teacher=large").datasets()
    record = tmp_path / "run/teacher_labels/teacher.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"teacher": "the weights of an earlier release"}))
    with pytest.raises(InformerError, match=r"other settings \(teacher\)"):
        teacher_of(logs, "teacher=large")

    (tmp_path / "run/checkpoint.safetensors").touch()
    assert teacher_of(logs, "teacher=large").datasets()[0].pairs == dataset.pairs
    for change in (["teacher=large", "teaching.frames=3"], []):  # No new label may join them.
        with pytest.raises(InformerError, match=r"other settings \(teacher\)"):
            teacher_of(logs, *change)


def test_adapting_keeps_the_classes_of_the_starter_and_a_run_of_an_earlier_release_keeps_its_19(tmp_path):
    config = load_config("adapt", ["unlabelled=logs", f"out={tmp_path}"])
    assert choose_classes(config, []) == read_info(SHIPPED["starter"]).network_classes
    stored = config.model_dump(mode="json", exclude={"hazards", "fold_updates"})
    (tmp_path / "config.yaml").write_text(json.dumps(stored))
    assert choose_classes(load_config(str(tmp_path / "config.yaml")), []) == list(CITYSCAPES.values())


def test_what_the_teacher_doubts_is_left_out(logs):
    image, truth = scene(100)
    write_image(logs.parent / "one/0.png", image)
    [dataset] = teacher_of(logs.parent / "one", "teaching.min_confidence=0.9").datasets()
    labels = dataset.read(dataset.pairs[0]).labels
    sure, ids = labels != IGNORE, np.array([item.id for item in CLASSES])
    assert 0.6 < sure.mean() < 0.99 and np.mean(ids[labels[sure]] == truth[sure]) > 0.995


def test_the_teacher_sees_frames_as_the_parameter_file_describes_their_camera(logs):
    image, truth = scene(100)
    (logs.parent / "deep").mkdir()
    cv2.imwrite(str(logs.parent / "deep/0.png"), np.rot90(image)[..., ::-1].astype(np.uint16) << 4)
    parameters = {"/**": {"ros__parameters": {"cameras": {"camera": {"rotation": 90, "bit_depth": 12}}}}}
    (logs.parent / "car.yaml").write_text(json.dumps(parameters))
    [dataset] = teacher_of(logs.parent / "deep", f"teaching.params={logs.parent / 'car.yaml'}").datasets()
    frame = dataset.read(dataset.pairs[0])
    assert np.abs(frame.image.astype(int) - image).mean() < 6
    assert np.mean(frame.labels == np.searchsorted([item.id for item in CLASSES], truth)) > 0.9
    with pytest.raises(InformerError, match=r"other settings \(params\)"):
        teacher_of(logs.parent / "deep")


def test_pasted_objects_come_from_labelled_frames(toy_data):
    labelled = audit(open_dataset(f"folder:{toy_data}"))
    labelled.shares[:, 2] = 0.01  # The cone counts as rare.
    mixture = Mixture([labelled, labelled], [1e-9, 1], CLASSES, (224, 168), Augmentation(paste=1), model_labelled=1)
    sources, crop = [], mixture._crop
    mixture._crop = lambda source, *rest: sources.append(source) or crop(source, *rest)
    mixture.sample(read_info(TOY).size, np.random.default_rng(0))
    assert sources == [1, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([], "unlabelled=LOGS"),
        (["unlabelled=nowhere #1"], "nowhere #1 does not exist"),
        (["unlabelled=.", "teacher=starter"], "fewer than two of the classes"),
        (["unlabelled=.", "teaching.cache=logs"], "holds no teacher's labels"),
    ],
)
def test_bad_settings_are_named_before_anything_is_written(logs, monkeypatch, settings, cause):
    monkeypatch.chdir(logs.parent)
    assert cause in refused("train", "adapt", f"init={TOY}", "out=run", *settings)
    assert not (logs.parent / "run").exists()


def test_boxes_split_vehicles_and_add_missed_people():
    names = list(CITYSCAPES)
    road, person, car, bus = map(names.index, ("road", "person", "car", "bus"))
    labels = np.full((100, 200), road, np.uint8)
    labels[10:60, 10:100] = car
    boxes = [
        Box("car", 70, 40, 30, 20),
        Box("bus", 0, 0, 110, 70),
        Box("person", 20, 20, 10, 10),  # its driver
        Box("person", 150, 20, 10, 30),
        Box("bench", 120, 70, 30, 20),
    ]
    refined, sure = refine(labels, labels == road, boxes, names)
    assert [refined[place] for place in ((15, 15), (25, 25), (50, 80), (5, 5), (30, 155))] == [
        bus,
        bus,
        car,
        road,
        person,
    ]
    assert sure[15, 15] and sure[30, 155] and not sure[30, 150] and sure[80, 130] and refined[80, 130] == road


def test_the_own_bonnet_is_not_taught_as_road():
    names = list(CITYSCAPES)
    labels = np.full((100, 200), names.index("road"), np.uint8)
    refined, sure = refine(labels, np.ones_like(labels, bool), [Box("car", 0, 80, 200, 20)], names)
    assert names[refined[95, 100]] == "car" and sure[95, 100]
    assert sure[:80].all() and not (sure & (refined == labels))[80:].any()
    refined, sure = refine(labels, np.ones_like(labels, bool), [Box("car", 50, 80, 100, 20)], names)
    assert sure.all() and (refined == labels).all()


def test_the_real_detector_finds_the_drawn_car():
    try:
        detector = Detector("facebook/detr-resnet-50")
    except InformerError as error:
        need("lacks" in str(error), f"the hub: {error}")
        raise
    boxes = [box for box in detector(street.draw_frame(0)) if box.name in ("car", "truck", "bus")]
    assert any(box.left < 480 < box.left + box.width < 700 and box.top < 335 < box.top + box.height for box in boxes)
