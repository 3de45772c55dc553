import pytest

from informer_model import InformerError
from informer_model.media.topics import camera_name, info_topic, output_namespaces


@pytest.mark.parametrize(
    "expected",
    [
        {"/camera/image_raw": "/camera/segmentation"},
        {"/camera/image_raw/compressed": "/camera/segmentation", "/rear/image/ffmpeg": "/rear/segmentation"},
        {"/image": "/segmentation"},
        {"/cam/left": "/cam/left/segmentation", "/cam/right/foxglove": "/cam/right/segmentation"},
        {"/cam/a": "/cam/a/segmentation", "/cam/b": "/cam/b/segmentation", "/cam/a/rect": "/cam/a/rect/segmentation"},
    ],
)
def test_output_namespaces(expected):
    assert output_namespaces(list(expected)) == expected


def test_one_camera_twice_is_refused():
    with pytest.raises(InformerError, match="listed twice"):
        output_namespaces(["/a/image", "/a/image/compressed"])


def test_names_of_a_cameras_settings_and_calibration():
    assert camera_name("/sensing/front/image_raw", "/sensing/front/segmentation") == "sensing_front"
    assert camera_name("/image", "/segmentation") == "image"
    assert info_topic("/front/image_raw/compressed") == "/front/camera_info"
