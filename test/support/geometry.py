"""A scene of known geometry, drawn by casting each pixel's ray with OpenCV's lens models instead of ours."""

from types import SimpleNamespace

import cv2
import numpy as np

from support.scenes import CONE, GRASS, ROAD

SIZE = (448, 336)
LENSES = {
    "plumb_bob": (260, [-0.12, 0.02, 0.004, -0.003, 0.0]),
    "rational_polynomial": (260, [0.3, 0.05, 0.002, -0.001, 0.001, 0.42, 0.07, 0.003]),
    "equidistant": (200, [0.05, -0.01, 0.002, 0.0]),
}


def world(x, y):
    """A cross of road, with a patch of cone ahead and another to the left."""
    patches = ((abs(x - 4) < 0.6) & (abs(y + 0.6) < 0.6)) | ((abs(x - 0.4) < 0.6) & (abs(y - 3) < 0.6))
    return np.where(patches, CONE, np.where((abs(y) < 1.8) | (abs(x) < 1.4), ROAD, GRASS)).astype(np.uint8)


def calibration(model):
    focal, distortion = LENSES[model]
    matrix = [float(focal), 0.0, 221.0, 0.0, focal * 1.02, 170.0, 0.0, 0.0, 1.0]
    roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    return SimpleNamespace(
        width=SIZE[0],
        height=SIZE[1],
        distortion_model=model,
        k=matrix,
        d=distortion,
        r=[0.0] * 9,
        p=[0.0] * 12,
        roi=roi,
        binning_x=0,
        binning_y=0,
    )


def render(info, pose, world=world):
    pixels = np.dstack(np.meshgrid(np.arange(info.width), np.arange(info.height))).reshape(-1, 1, 2).astype(float)
    undistort = cv2.fisheye.undistortPoints if info.distortion_model == "equidistant" else cv2.undistortPoints
    right, down = undistort(pixels, np.reshape(info.k, (3, 3)), np.array(info.d)).reshape(-1, 2).T
    rays = np.stack((np.ones_like(right), -right, -down))
    for axis, name in enumerate(("roll", "pitch", "yaw")):
        rays = cv2.Rodrigues(np.eye(3)[axis] * pose.get(name, 0))[0] @ rays
    reach = pose["z"] / np.maximum(-rays[2], 1e-6)
    labels = np.where(rays[2] < 0, world(pose["x"] + reach * rays[0], pose["y"] + reach * rays[1]), GRASS)
    return labels.astype(np.uint8).reshape(info.height, info.width)


def assert_right_to_one_cell(grid, resolution, origin):
    """Each known cell matches the world there, or in a cell next to it."""
    x, y = np.meshgrid(*[origin + (np.arange(len(grid)) + 0.5) * resolution] * 2)
    free, nearby = (world(x, y) == ROAD).astype(np.uint8), np.ones((3, 3), np.uint8)
    assert not ((grid == 0) & (cv2.dilate(free, nearby) == 0)).any()
    assert not ((grid == 100) & (cv2.erode(free, nearby) == 1)).any()
    assert (grid == 0).sum() > 100 and (grid[world(x, y) == CONE] == 100).sum() >= 16
