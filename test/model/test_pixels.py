import cv2
import numpy as np
import pytest

from informer_model.core.pixels import resize_frame, resize_image, resize_labels
from informer_model.core.sizes import Size
from informer_model.media.street import draw_frame


def test_labels_are_resized_exactly_as_opencv_does_it():
    random = np.random.default_rng(0)
    for height, width, *size in random.integers(1, 200, (200, 4)).tolist():
        labels = random.integers(0, 255, (height, width), np.uint8)
        expected = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
        assert np.array_equal(resize_labels(labels, Size(*size)), expected)


@pytest.mark.parametrize("frame", [Size(1920, 1080), Size(1283, 721), Size(3840, 2160), Size(300, 1000)])
def test_a_frame_is_resized_nearly_as_by_area_and_keeps_thin_poles(frame):
    image, size = resize_image(draw_frame(0), frame), Size(448, 252)
    assert np.abs(resize_frame(image, size).astype(int) - resize_image(image, size)).mean() < 2
    for column in range(100, 120):
        pole = np.zeros((*frame.shape, 3), np.uint8)
        pole[:, column] = 255
        assert resize_frame(pole, size).any()
