import pytest

from informer_model import InformerError
from informer_model.core.sizes import Size, network_size, parse_size


@pytest.mark.parametrize(
    ("given", "size"),
    [
        ("1024x512", (1024, 512)),
        (" 640 X 480 ", (640, 480)),
        ((64, 96), (64, 96)),
        ("512", 512),
        (512, 512),
        ("auto", None),
    ],
)
def test_sizes_as_users_type_them(given, size):
    assert parse_size(given) == size


@pytest.mark.parametrize("given", ["big", "0x0", "-512", "1x2x3", "99999x512", 1.5, (64, 64, 3)])
def test_bad_sizes_are_refused(given):
    with pytest.raises(InformerError, match="WxH"):
        parse_size(given)


@pytest.mark.parametrize(
    ("frame", "asked", "size"),
    [
        ((1920, 1080), None, (728, 420)),
        ((1280, 720), None, (728, 420)),
        ((640, 480), None, (644, 476)),
        ((1080, 1920), None, (420, 728)),
        ((1242, 375), None, (1008, 308)),
        ((1224, 370), None, (1008, 308)),
        ((2048, 1024), 560, (1120, 560)),
        ((480, 640), 420, (420, 560)),
        ((640, 480), (1024, 512), (1036, 504)),
    ],
)
def test_frames_share_a_few_network_sizes(frame, asked, size):
    assert network_size(Size(*frame), asked, Size(728, 420), 28) == size
