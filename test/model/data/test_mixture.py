import shutil

import numpy as np

from informer_model.core.classes import CITYSCAPES
from informer_model.data.audit import audit
from informer_model.data.augment import Augmentation
from informer_model.data.datasets import open_dataset
from informer_model.data.mixture import Mixture
from informer_model.media.images import write_image
from support.scenes import LOOKS


def toy_mixture(folder, **augmentation):
    dataset = open_dataset(f"folder:{folder}")
    return Mixture([audit(dataset)], None, dataset.own_classes, (224, 168), Augmentation(**augmentation))


def test_labels_follow_the_image_through_augmentation_and_nothing_is_padded(toy_data):
    mixture, looks = toy_mixture(toy_data, color=0, rare=0.5, paste=0.5, scale=(0.3, 2)), np.array(list(LOOKS.values()))
    for seed in range(20):
        image, targets = mixture.sample((196, 140), np.random.default_rng(seed))
        assert targets.shape == (140, 196)
        assert np.mean(np.abs(image[:, :, None] - looks).sum(-1).argmin(-1) == targets) > 0.99


def test_a_sample_depends_on_its_seed_alone(toy_data):
    mixture = toy_mixture(toy_data, blur=1, night=1)
    first, other, again = (mixture.sample((64, 64), np.random.default_rng(seed))[0] for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_file_that_breaks_during_a_run_is_passed_over(toy_data, tmp_path, caplog):
    mixture = toy_mixture(shutil.copytree(toy_data, tmp_path / "set"))
    for pair in mixture.sets[0].dataset.pairs[::2]:
        pair.image.write_bytes(b"")
    assert all(mixture.sample((64, 64), np.random.default_rng(seed))[0].any() for seed in range(10))
    assert "taking another frame" in caplog.text


def test_coarse_labels_accept_their_group_and_classes_left_out_fall_to_it(tmp_path):
    files = {"train/a.png": 0, "trainannot/a.png": 8, "training/image_2/a.png": 0, "training/semantic/a.png": 28}
    for name, value in files.items():  # CamVid's vehicle, and KITTI's bus
        write_image(tmp_path / name, np.full((64, 64), value, np.uint8))
    classes = [CITYSCAPES[name] for name in ("road", "car", "truck")]
    for kind, accepted in (("camvid", [False, True, True]), ("kitti", [False, True, False])):
        mixture = Mixture(
            [audit(open_dataset(f"{kind}:{tmp_path}", training=True))], None, classes, (64, 64), Augmentation()
        )
        assert mixture.membership[mixture.sample((64, 64), np.random.default_rng(0))[1][0, 0]].tolist() == accepted
