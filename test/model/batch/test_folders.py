"""Every file of a folder is segmented, or named."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from informer_model.media.bags import types
from informer_model.media.images import write_image
from support import bags
from support.commands import informer, refused
from support.scenes import scene
from support.videos import write_clip

IMAGE, LABELS = scene(0)


@pytest.fixture
def segment(toy_onnx, tmp_path, monkeypatch, loaded_once):
    monkeypatch.chdir(tmp_path)
    return lambda *flags, run=informer, out="out": run("segment", "in", "--out", out, "--model", toy_onnx, *flags)


def write_drive(path, *others):
    return bags.write_bag(path, [*others, (bags.CAMERA, 0, bags.raw(0, IMAGE))])


def report(folder):
    content = json.loads((folder / "report.json").read_text())
    results = {entry["input"]: entry["result"] for entry in content["logs"] if entry["status"] == "complete"}
    return results, [entry["input"] for entry in content["skipped"]]


def test_a_mixed_folder_with_namesakes_loops_and_strays(segment, tmp_path, capsys):
    write_drive(tmp_path / "in/drive")
    write_drive(tmp_path / "in/labels")
    write_drive(tmp_path / "in/day/rear")
    (write_drive(tmp_path / "day") / "day.mcap").rename(tmp_path / "in/day.mcap")
    write_clip(tmp_path / "in/drive.mp4", [IMAGE])
    write_clip(tmp_path / "in/drive/phone.mp4", [IMAGE])
    write_image(tmp_path / "in/day/photo.jpg", IMAGE)
    (tmp_path / "in/day/loop").symlink_to("..")
    (tmp_path / "in/photo.heic").touch()
    os.mkfifo(tmp_path / "in/pipe.png")
    assert segment() == 0
    results, skipped = report(tmp_path / "out")
    assert results == {
        "in": ".",
        "in/day/rear": "day/rear",
        "in/day.mcap": "day_mcap",
        "in/drive": "drive",
        "in/drive.mp4": "drive_mp4",
        "in/labels": "labels_2",
    }
    assert skipped == ["in/day/loop", "in/drive/phone.mp4", "in/photo.heic", "in/pipe.png"]
    said = capsys.readouterr().err
    assert all(f"Skipping {name}: " in said for name in skipped)
    for made in ("labels/day/photo.png", "drive_mp4/labels/000000.png"):
        assert np.mean(np.asarray(Image.open(tmp_path / "out" / made)) == LABELS) > 0.93
    assert (
        segment("--outputs", "tf,label_info", out="for_bags") == 0
        and "in/drive.mp4" in report(tmp_path / "for_bags")[1]
    )


@pytest.mark.parametrize("out", ["in/results", "in"])
def test_results_inside_the_input_never_become_input(segment, tmp_path, out):
    write_image(tmp_path / "in/a.png", IMAGE)
    write_clip(tmp_path / "in/clip.mp4", [IMAGE])
    write_image(tmp_path / out / "labels/by_hand.png", LABELS)
    if out != "in":
        write_drive(tmp_path / "in/drive")
    assert segment(out=out) == 0
    first, files = report(tmp_path / out), set(tmp_path.rglob("*"))
    assert first[1] == [f"{out}/labels/by_hand.png"]
    assert (
        segment("--overwrite", out=out) == 0 and report(tmp_path / out) == first and set(tmp_path.rglob("*")) == files
    )
    (tmp_path / out / "labels/by_hand.png").unlink()
    assert segment(out="elsewhere") == 0 and report(tmp_path / "elsewhere")[0] == first[0]


def test_odd_images_stop_no_other(segment, tmp_path, capsys):
    long_names = ["x" * 245 + ".png", "é" * 125 + ".jpg", "é" * 125 + ".png"]
    for name in ["a.jpg", "a.png", "a.jpg.png", "z.png", *long_names]:
        write_image(tmp_path / "in" / name, IMAGE)
    write_image(tmp_path / "in/strip.png", np.zeros((10, 70_000, 3), np.uint8))
    (tmp_path / "in/gone.jpg").symlink_to("nowhere.jpg")
    assert segment() == 3
    said, summary = capsys.readouterr().err, json.loads((tmp_path / "out/summary.json").read_text())
    assert list(summary["lost"]) == ["in/gone.jpg", "in/strip.png"] and all(name in said for name in summary["lost"])
    assert summary["frames_out"] == len(list((tmp_path / "out/overlay").iterdir())) == 7
    assert (tmp_path / "out/labels" / long_names[0]).exists()


def test_logs_with_the_longest_names(segment, tmp_path):
    (tmp_path / "in").mkdir()
    (write_drive(tmp_path / "b") / "b.mcap").rename(tmp_path / "in" / ("b" * 250 + ".mcap"))
    write_drive(tmp_path / "d").rename(tmp_path / "in" / ("d" * 255))
    write_clip(tmp_path / "in" / ("v" * 251 + ".mp4"), [IMAGE])
    assert segment() == 0 and len(report(tmp_path / "out")[0]) == 3


def test_shards_of_images_share_the_folder(segment, tmp_path):
    for name in "abc":
        write_image(tmp_path / f"in/{name}.png", IMAGE)
    assert segment("--shard", "0/2") == segment("--shard", "1/2") == 0
    done = [json.loads((tmp_path / f"out/summary-{index}-of-2.json").read_text())["frames_out"] for index in range(2)]
    assert done == [2, 1] and len(list((tmp_path / "out/labels").iterdir())) == 3


def test_unused_bits_are_named_with_their_cure(segment, tmp_path, capsys):
    deep = IMAGE.astype("<u2") << 4
    write_image(tmp_path / "in/deep.png", deep)
    message = bags.raw(0, deep.view(np.uint8), encoding="rgb16")
    bags.write_bag(tmp_path / "in/drive", [(bags.CAMERA, 0, message)])
    assert segment() == 0 and capsys.readouterr().err.count("--bit-depth 12") == 2
    assert segment("--bit-depth", 12, "--overwrite") == 0 and "--bit-depth" not in capsys.readouterr().err
    ((_, logged),) = bags.read_back(tmp_path / "out/drive")["/camera/segmentation/labels"]
    for labels in (bags.pixels_of(logged), np.asarray(Image.open(tmp_path / "out/labels/deep.png"))):
        assert np.mean(labels == LABELS) > 0.93


def test_kept_topics_are_in_the_result_once(segment, tmp_path, capsys):
    speed, transforms = types.make("std_msgs/msg/Float64", data=2.5), types.make(types.TRANSFORMS, transforms=[])
    source = write_drive(tmp_path / "in", ("/car/speed", 0, speed), ("/other", 0, speed), ("/tf", 0, transforms))
    assert segment("--keep-topics", f"{bags.CAMERA},/tf", "--keep-topics", "/car/*", "--keep-topics", "/gps") == 0
    assert "has no topic /gps" in capsys.readouterr().err
    before, after = bags.read_back(source), bags.read_back(tmp_path / "out/in")
    assert before.pop("/other") and "/other" not in after
    assert after.items() >= before.items() and len(after["/camera/segmentation/labels"]) == 1
    assert "(keep_topics)" in segment(run=refused)
