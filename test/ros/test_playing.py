"""The replay that `input:=` starts, and the demo."""

from fractions import Fraction

import numpy as np
import pytest

from informer_model.media.bags import types
from informer_model.media.video import VideoReader, write_video
from informer_ros.launch_plan import plan
from informer_ros.local_node import child_process
from support import bags
from support.commands import python
from support.needs import ROOT
from support.scenes import CONE, scene

SCENES = [scene(seed) for seed in range(6)]


def recording(folder, kind):
    if kind == "video":
        with write_video(folder / "my drive.mp4", Fraction(10)) as writer:
            for image, _ in SCENES:
                writer.write(image)
        return folder / "my drive.mp4"
    packets = bags.video([image for image, _ in SCENES], "h264", types.COMPRESSED_VIDEO)
    frames = [("/front/image/foxglove", order, message) for order, (_, message) in enumerate(packets)]
    return bags.write_bag(folder / "drive", [("/front/camera_info", 0, bags.camera_info(0)), *frames])


@pytest.mark.parametrize(("kind", "topic"), [("video", "/camera/image_raw/compressed"), ("bag", "")])
def test_what_the_launch_plans_plays_into_the_node(probe, log, toy_onnx, tmp_path, kind, topic):
    from sensor_msgs.msg import CameraInfo

    from support.ros import running_node

    given = {"input": str(recording(tmp_path, kind)), "loop": "true", "model": str(toy_onnx), "image_topics": topic}
    node, replay = plan(given, ROOT, tmp_path)
    labels, infos = (
        probe.listen("/camera/segmentation/labels"),
        probe.listen("/camera/segmentation/camera_info", CameraInfo),
    )
    files = [word for file in node.parameters for word in ("--params-file", file)]
    with child_process("informer_ros.replay", *replay.arguments, "--ros-args") as player, running_node(log, *files):
        probe.until(lambda: len(labels) > len(SCENES) and (infos or kind == "video"))
    assert player.returncode == 0
    for message in labels:
        truths = SCENES if kind == "video" else [SCENES[message.header.stamp.sec - 100]]
        assert any(np.mean(np.reshape(message.data, truth.shape) == truth) > 0.93 for _, truth in truths)


@pytest.mark.parametrize("kind", ["video", "bag"])
def test_the_demo_writes_every_frames_overlay_and_overwrites_nothing(ros, toy_onnx, tmp_path, kind):
    path = recording(tmp_path, kind)
    earlier = tmp_path / f"{path.stem}_overlay.mp4"
    earlier.write_text("an earlier result")
    status, output = python("-m", "informer_ros.demo", path, "--model", toy_onnx, "--out", tmp_path)
    video = tmp_path / f"{path.stem}_overlay_2.mp4"
    assert status == 0 and str(video) in output and earlier.read_text() == "an earlier result", output
    for overlay, (_, truth) in zip(VideoReader(video), SCENES, strict=True):
        assert np.abs(np.median(overlay[truth == CONE], 0) - (242, 94, 15)).max() < 12


def test_the_demo_fails_in_one_line(ros, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    for arguments, cause in (
        ([tmp_path / "bad.mp4"], "as a video"),
        ([recording(tmp_path, "video"), "--model", "absent"], "does not exist"),
    ):
        status, output = python("-m", "informer_ros.demo", *arguments, "--out", tmp_path)
        assert status == 1 and len(output.splitlines()) == 1 and cause in output, output
