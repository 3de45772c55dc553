"""A toy world of three flat colours, which a tiny model learns in seconds."""

import cv2
import numpy as np

from informer_model.media.images import write_image

ROAD, GRASS, CONE = 0, 1, 5
CLASS_LIST = "0 road 128 64 128\n1 grass 0 200 0\n5 cone 255 128 0\n"
LOOKS = {ROAD: (110, 110, 120), GRASS: (40, 170, 50), CONE: (230, 60, 30)}


def paint(labels, seed=0):
    looks = np.zeros((256, 3))
    looks[list(LOOKS)] = list(LOOKS.values())
    noise = np.random.default_rng(seed).standard_normal((*labels.shape, 3), np.float32) * 3
    return np.clip(looks[labels] + noise, 0, 255).astype(np.uint8)


def scene(seed, size=(224, 168)):
    """An image and its labels."""
    rng, (width, height) = np.random.default_rng(seed), size
    labels = np.full((height, width), ROAD, np.uint8)
    for label, reach in ((GRASS, 0.4), (CONE, 0.2)):
        centre = (rng.uniform(0.1, 0.9, 2) * size).astype(int).tolist()
        cv2.circle(labels, centre, int(reach * height * rng.uniform(0.7, 1.3)), label, -1)
    return paint(labels, seed), labels


def write_folder_set(folder, frames=12):
    for number in range(frames):
        image, labels = scene(number)
        write_image(folder / f"images/{number:03d}.png", image)
        write_image(folder / f"masks/{number:03d}.png", labels)
    (folder / "classes.txt").write_text(CLASS_LIST)
    return folder
