from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from informer_model.batch.overlap import overlap
from informer_model.media.images import read_rgb, write_image
from informer_model.media.video import VideoReader, write_video
from support.commands import informer, refused
from support.scenes import scene

pytestmark = pytest.mark.usefixtures("loaded_once")


def labels_match(path, seed):
    saved = Image.open(path)
    return saved.mode == "L" and np.mean(np.asarray(saved) == scene(seed)[1]) > 0.93


def make_video(path, frames):
    with write_video(path, Fraction(10)) as writer:
        for number in range(frames):
            writer.write(scene(number)[0])
    return path


def test_a_folder_of_images(toy_onnx, tmp_path, capsys):
    for seed, name in enumerate(["a.png", "a.jpg", "night/b c.v2.png"]):
        write_image(tmp_path / "in" / name, scene(seed)[0])
    (tmp_path / "in/broken.jpg").write_bytes(b"no image")
    command = ["segment", tmp_path / "in", "--out", tmp_path / "in/out", "--model", toy_onnx]
    assert informer(*command) == 3 and "broken.jpg" in capsys.readouterr().err
    for seed, name in enumerate(["a.png.png", "a.jpg.png", "night/b c.v2.png"]):
        assert labels_match(tmp_path / "in/out/labels" / name, seed)
    assert read_rgb(tmp_path / "in/out/overlay/night/b c.v2.jpg").shape == (168, 224, 3)
    assert informer(*command) == 3 and "3 of 4 images are already complete" in capsys.readouterr().err
    assert informer(*command, "--overwrite") == 3 and len(list((tmp_path / "in/out/labels").rglob("*.png"))) == 3


def test_a_photo_is_segmented_as_its_owner_sees_it(toy_onnx, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene(0)[0])).save(tmp_path / "phone.JPG", exif=exif, quality=95)
    assert informer("segment", tmp_path / "phone.JPG", "--out", tmp_path, "--model", toy_onnx) == 0
    assert labels_match(tmp_path / "labels/phone.png", 0)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(np.full((4, 4), 0x4000, np.uint16)).save(tmp_path / "grey.png")
    assert (read_rgb(tmp_path / "grey.png") == 0x40).all()


def test_the_unread_pages_of_a_tiff_are_named(tmp_path, caplog):
    first, second = (Image.new("L", (4, 4), value) for value in (10, 20))
    first.save(tmp_path / "one.tif")
    first.save(tmp_path / "two.tif", save_all=True, append_images=[second])
    assert (read_rgb(tmp_path / "one.tif") == 10).all() and not caplog.text
    assert (read_rgb(tmp_path / "two.tif") == 10).all() and "several pages" in caplog.text


def test_a_video(toy_onnx, tmp_path):
    command = ["segment", make_video(tmp_path / "at 12:30.mp4", 7), "--out", tmp_path / "out", "--model", toy_onnx]
    assert informer(*command) == 0
    assert all(labels_match(tmp_path / f"out/labels/{number:06d}.png", number) for number in range(7))
    assert len(list(VideoReader(tmp_path / "out/overlay.mp4"))) == 7
    assert informer(*command) == 0 and "--overwrite" in refused(*command, "--every", 3)
    assert informer(*command, "--every", 3, "--overwrite") == 0
    assert sorted(path.stem for path in (tmp_path / "out/labels").iterdir()) == ["000000", "000003", "000006"]


def test_a_cut_off_video_gives_what_it_has_and_says_so(toy_onnx, tmp_path, capsys):
    path = make_video(tmp_path / "cut.mp4", 20)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert informer("segment", path, "--out", tmp_path / "out", "--model", toy_onnx) == 3
    assert labels_match(tmp_path / "out/labels/000000.png", 0) and "cut off" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "cause"),
    [("x.mp4", "as a video"), ("x.png", "not an image"), ("x.txt", "video"), ("x.bag", "rosbag reindex")],
)
def test_unreadable_input_is_one_line_and_leaves_nothing(toy_onnx, tmp_path, name, cause):
    (tmp_path / name).write_text("Not what its name says.\n" * 200)
    assert cause in refused("segment", tmp_path / name, "--out", tmp_path / "out", "--model", toy_onnx)
    assert not list(tmp_path.glob("out/[!.]*"))
    assert "does not exist" in refused("segment", tmp_path / "absent", "--out", tmp_path / "out")


def test_the_pipeline_keeps_order_and_reads_only_a_little_ahead():
    read, finished, leads = [], [], []

    def items():
        for number in range(200):
            read.append(number)
            leads.append(len(read) - len(finished))
            yield number

    overlap(items(), lambda number: -number, lambda number, result: finished.append(result))
    assert finished == [-number for number in range(200)] and max(leads) <= 8
