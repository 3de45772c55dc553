import random
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from informer_model import InformerError
from informer_model.media.encodings import decode
from informer_model.media.images import read_rgb
from informer_model.media.video import VideoReader

COLOR = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
GREY = COLOR[..., 0]


def widened(image, bits, dtype=np.uint16):
    return (image.astype(np.uint32) << (bits - 8)).astype(dtype)


def saved(path, pixels):
    assert cv2.imwrite(
        str(path),
        pixels[..., ::-1] if pixels.ndim == 3 else pixels,
        [cv2.IMWRITE_TIFF_COMPRESSION, 1] if path.suffix == ".tif" else [],
    )
    return path


def same(read, twin):
    return np.array_equal(read, twin if twin.ndim == 3 else np.dstack([twin] * 3))


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "color.png", "color.tif", "color.ppm"])
def test_a_file_with_unused_bits_equals_its_twin_once_they_are_stated(tmp_path, name, bits):
    twin, heard = GREY if "grey" in name else COLOR, []
    path = saved(tmp_path / name, widened(twin, bits))
    assert same(read_rgb(path, bit_depth=bits, listener=heard.append), twin) and not heard
    assert read_rgb(path, listener=heard.append).max() < 64 and heard == [bits]


@pytest.mark.parametrize("twin", [GREY, COLOR], ids=["grey", "color"])
@pytest.mark.parametrize(
    ("store", "notice"),
    [
        (lambda image: widened(image, 16), []),
        (lambda image: image.astype(np.float32) / 255, []),
        (lambda image: image.astype(np.float64) / 255, []),
        (lambda image: image.astype(np.float32), [8]),
        (lambda image: widened(image, 12, np.float32), [12]),
        (lambda image: image.astype(np.int32), [8]),
        (lambda image: widened(image, 24, np.int32), [24]),
    ],
)
def test_float_and_32_bit_tiffs(tmp_path, twin, store, notice):
    heard = []
    assert same(read_rgb(saved(tmp_path / "a.tif", store(twin)), listener=heard.append), twin) and heard == notice


def test_hot_pixels_do_not_hide_unused_bits(tmp_path):
    pixels, heard = np.tile(widened(GREY, 12), (10, 10)), []
    pixels[0, 0] = pixels[50, 60] = 65535
    read_rgb(saved(tmp_path / "a.png", pixels), listener=heard.append)
    assert heard == [12]


@pytest.mark.parametrize(("twin", "layout", "stored"), [(GREY, "gray16le", "gray16le"), (COLOR, "rgb48le", "gbrp16le")])
def test_a_lossless_video_with_unused_bits(tmp_path, caplog, twin, layout, stored):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10)
        stream.width, stream.height, stream.pix_fmt = 16, 12, stored
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(widened(twin, 12), layout)), *stream.encode(None)])
    (frame,) = VideoReader(tmp_path / "a.mkv", bit_depth=12)
    assert same(frame, twin) and not caplog.text
    (frame,) = VideoReader(tmp_path / "a.mkv")
    assert frame.max() < 16 and "--bit-depth 12" in caplog.text


def test_floats_that_are_no_numbers_are_black(tmp_path):
    pixels = np.array([[np.nan, np.inf, -1, 0.2, 1.5]], np.float32)
    assert read_rgb(saved(tmp_path / "a.tif", pixels))[0, :, 0].tolist() == [0, 0, 0, 51, 255]


def test_a_depth_that_is_stated_too_low_clips_and_is_told(tmp_path):
    heard = []
    read = read_rgb(saved(tmp_path / "a.png", widened(GREY, 12)), bit_depth=10, listener=heard.append)
    assert same(read, np.minimum(GREY.astype(int) * 4, 255)) and heard == [12]


def test_a_deep_tiff_is_turned_as_its_tag_says(tmp_path):
    Image.fromarray(np.rot90(widened(GREY, 16))).save(tmp_path / "a.tif", tiffinfo={274: 6})
    assert same(read_rgb(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("encoding", ["mono", "bayer_rggb", "rgb", "bgr", "bgra"])
def test_a_message_with_unused_bits(encoding, order):
    pixels = {"rgb": COLOR, "bgr": COLOR, "bgra": np.dstack([COLOR, GREY])}.get(encoding, GREY)
    deep, heard = widened(pixels, 12, f"{order}u2"), []
    if encoding == "bgra":
        deep[..., 3] = 65535

    def message(bits, array):
        layout = {"height": 12, "width": 16, "step": array.nbytes // 12, "is_bigendian": order == ">"}
        return SimpleNamespace(encoding=f"{encoding}{bits}", data=array.tobytes(), **layout)

    assert np.array_equal(decode(message(16, deep), 12, heard.append), decode(message(8, pixels), 12)) and not heard
    assert decode(message(16, deep), listener=heard.append).max() < 16 and heard == [12]


@pytest.mark.parametrize("twin", [GREY, COLOR], ids=["grey", "color"])
def test_a_compressed_message_with_unused_bits(tmp_path, twin):
    data = saved(tmp_path / "a.png", widened(twin, 10)).read_bytes()
    assert same(decode(SimpleNamespace(format="bgr16; png compressed bgr16", data=data), 10), twin)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # as the package does, outside pytest
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_damaged_deep_file_gives_a_picture_or_our_error(tmp_path, name):
    sound, rng, refusals = saved(tmp_path / name, widened(COLOR, 12)).read_bytes(), random.Random(0), 0
    for _ in range(100):
        at = rng.choice([rng.randrange(40), len(sound) - rng.randrange(1, 200)])
        (tmp_path / name).write_bytes(sound[:at] + rng.choice([b"", rng.randbytes(2) + sound[at + 2 :]]))
        try:
            assert read_rgb(tmp_path / name).dtype == np.uint8
        except InformerError:
            refusals += 1
    assert refusals > 30
