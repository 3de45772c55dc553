import json
import os
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from mcap.writer import IndexType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from informer_model.media.bags import types
from informer_model.media.video import VideoReader
from support import bags
from support.bags import CAMERA, log_time, read_back, write_bag
from support.commands import informer, python, refused, start
from support.needs import real_data
from support.scenes import scene

LABELS = "/camera/segmentation/labels"
SCENES = [scene(seed) for seed in range(14)]


def raw_frames(count, topic=CAMERA):
    return [(topic, number, bags.raw(number, SCENES[number % len(SCENES)][0])) for number in range(count)]


@pytest.fixture
def segment(toy_onnx, tmp_path, loaded_once):
    return lambda path, *flags, run=informer, out="out": run(
        "segment", path, "--out", tmp_path / out, "--model", toy_onnx, *flags
    )


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def assert_frames(folder, numbers, topic=LABELS):
    """Exactly these frames, each with its own labels, stamp and log time."""
    written = read_back(folder)[topic]
    assert [(time, bags.stamp_of(data)) for time, data in written] == [
        (log_time(number), (100 + number, 7)) for number in numbers
    ]
    for number, (_, data) in zip(numbers, written, strict=True):
        assert np.mean(bags.pixels_of(data) == SCENES[number % len(SCENES)][1]) > 0.93


def test_the_default_bag(segment, tmp_path):
    transforms, messages = types.make(types.TRANSFORMS, transforms=[]), []
    for number in range(3):
        image = SCENES[number][0]
        messages += [
            (CAMERA, number, bags.raw(number, image)),
            (f"{CAMERA}/compressed", number, bags.jpeg(number, image)),
            ("/camera/depth", number, bags.raw(number, image, encoding="16UC1")),
            *((topic, number, transforms) for topic in ("/tf", "/tf_static")),
            ("/camera/camera_info", number, bags.camera_info(number)),
        ]
    assert segment(write_bag(tmp_path / "drive", messages)) == 0
    out = tmp_path / "out/drive"
    assert_frames(out, range(3))
    written = read_back(out)
    counts = {topic.removeprefix("/camera/segmentation/"): len(items) for topic, items in written.items()}
    assert counts == {
        "labels": 3,
        "overlay/compressed": 3,
        "camera_info": 3,
        "label_info": 1,
        "/tf": 3,
        "/tf_static": 3,
    }
    assert b"cone\0" in written["/camera/segmentation/label_info"][0][1]
    with (out / "drive.mcap").open("rb") as file:
        index = make_reader(file).get_summary()
    assert {chunk.compression for chunk in index.chunk_indexes} == {"zstd"}
    assert {schema.encoding for schema in index.schemas.values()} == {"ros2msg"}
    metadata = yaml.safe_load((out / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    qos = {
        item["topic_metadata"]["name"]: item["topic_metadata"]["offered_qos_profiles"]
        for item in metadata["topics_with_message_count"]
    }
    assert metadata["version"] == 8 and yaml.safe_load(qos["/tf_static"])[0]["durability"] == 1
    assert summary(out).items() >= {"status": "complete", "frames_in": 3, "frames_out": 3, "frames_lost": 0}.items()


@pytest.mark.parametrize(
    ("storage", "compression"), [("sqlite3", None), ("sqlite3", "file"), ("sqlite3", "message"), ("mcap", "storage")]
)
def test_each_storage(segment, tmp_path, storage, compression):
    assert segment(write_bag(tmp_path / "drive.bag", raw_frames(3), storage, compression)) == 0
    assert_frames(tmp_path / "out/drive", range(3))


def test_a_compressed_ros1_bag_with_its_calibration(segment, tmp_path):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(tmp_path / "old.bag")
    writer.set_compression(writer.CompressionFormat.LZ4)
    with writer:
        for topic, message in (
            ("camera/image_raw", bags.raw(0, SCENES[0][0])),
            ("camera/camera_info", bags.camera_info(0)),
        ):
            kind = message.__msgtype__
            data = types.typestore().cdr_to_ros1(types.typestore().serialize_cdr(message, kind), kind)
            writer.write(writer.add_connection(topic, kind, typestore=store), log_time(0), data)
    assert segment(tmp_path / "old.bag") == 0
    assert_frames(tmp_path / "out/old", [0])
    info = types.typestore().deserialize_cdr(
        read_back(tmp_path / "out/old")["/camera/segmentation/camera_info"][0][1], types.CAMERA_INFO
    )
    assert info.k.tolist() == list(range(9)) and info.header.frame_id == "optical"


@pytest.mark.parametrize("with_metadata", [True, False])
def test_a_split_bag_is_one_bag(segment, tmp_path, with_metadata):
    whole = write_bag(tmp_path / "drive", raw_frames(6))
    (whole / "drive.mcap").unlink()
    names = ["drive_9.mcap", "drive_10.mcap"]
    for name, part in zip(names, (raw_frames(6)[:3], raw_frames(6)[3:]), strict=True):
        (write_bag(tmp_path / f"part{name[6]}", part) / f"part{name[6]}.mcap").rename(whole / name)
    metadata = yaml.safe_load((whole / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = names
    (whole / "metadata.yaml").write_text(yaml.safe_dump(metadata)) if with_metadata else (
        whole / "metadata.yaml"
    ).unlink()
    assert segment(whole) == 0
    assert_frames(tmp_path / "out/drive", range(6))


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize("type", [types.COMPRESSED_IMAGE, types.COMPRESSED_VIDEO, types.FFMPEG_PACKET])
def test_video_that_starts_between_key_frames(segment, tmp_path, codec, type):
    packets = list(bags.video([image for image, _ in SCENES], codec, type))[2:]
    assert [number for number, _ in packets] != sorted(number for number, _ in packets)
    # Logged in the order of decoding, as a recorder gets them.
    path = write_bag(
        tmp_path / "drive", [(f"{CAMERA}/ffmpeg", order, message) for order, (_, message) in enumerate(packets)]
    )
    assert segment(path) == 0
    logged = {number: log_time(order) for order, (number, _) in enumerate(packets)}
    written = {
        bags.stamp_of(data)[0] - 100: (time, bags.pixels_of(data))
        for time, data in read_back(tmp_path / "out/drive")[LABELS]
    }
    assert sorted(written) == list(range(6, 14))
    assert all(
        time == logged[number] and np.mean(labels == SCENES[number][1]) > 0.93
        for number, (time, labels) in written.items()
    )
    assert summary(tmp_path / "out/drive").items() >= {"frames_in": 12, "frames_out": 8, "frames_lost": 4}.items()


def test_topics_outputs_and_thinning(segment, tmp_path):
    path = write_bag(tmp_path / "drive", raw_frames(5, "/cam/left") + raw_frames(5, "/cam/right"))
    assert segment(path, "--every", 2, "--outputs", "labels,confidence") == 0
    assert_frames(tmp_path / "out/drive", [0, 2, 4], "/cam/right/segmentation/labels")
    assert len(read_back(tmp_path / "out/drive")) == 4
    assert "other settings" in segment(path, "--topic", "/cam/left", run=refused)
    assert segment(path, "--topic", "/cam/left", "--outputs", "color", "--overwrite") == 0
    assert list(read_back(tmp_path / "out/drive")) == ["/cam/segmentation/color"]
    assert "Choose from /cam/left, /cam/right" in segment(path, "--topic", "/rear", "--overwrite", run=refused)
    assert "must be some of" in segment(path, "--outputs", "label", run=refused)


def test_a_broken_frame_is_counted(segment, tmp_path):
    frames = raw_frames(3)
    frames[1] = (CAMERA, 1, bags.raw(1, SCENES[1][0], height=9000))
    assert segment(write_bag(tmp_path / "drive", frames)) == 0
    assert_frames(tmp_path / "out/drive", [0, 2])
    assert summary(tmp_path / "out/drive")["frames_lost"] == 1


def test_a_cut_off_mcap_gives_what_is_readable(segment, tmp_path, capsys):
    path = write_bag(tmp_path / "drive", raw_frames(30), compression="storage") / "drive.mcap"
    os.truncate(path, path.stat().st_size // 2)
    assert segment(path) == 3 and "cut off" in capsys.readouterr().err
    result = summary(tmp_path / "out/drive")
    assert result["status"] == "partial" and 5 < result["frames_out"] < 30
    assert_frames(tmp_path / "out/drive", range(result["frames_out"]))


def test_other_bad_bags_name_the_way_out(segment, tmp_path):
    damaged = write_bag(tmp_path / "damaged", raw_frames(3), "sqlite3")
    os.truncate(damaged / "damaged.db3", 5000)
    assert "ros2 bag reindex" in segment(damaged, run=refused)
    assert "no images: it holds /info" in segment(
        write_bag(tmp_path / "blind", [("/info", 0, bags.camera_info(0))]), run=refused
    )
    good = write_bag(tmp_path / "good", raw_frames(1))
    assert "replace the input" in segment(good, "--overwrite", run=refused, out=".")
    (tmp_path / "out/good").mkdir()
    assert "no result of ours" in segment(good, "--overwrite", run=refused)


def test_one_bad_bag_stops_no_other_and_a_rerun_skips_what_is_done(segment, tmp_path):
    write_bag(tmp_path / "fleet/monday/b", raw_frames(2))
    (tmp_path / "fleet/a.mcap").write_bytes(b"rubbish")
    assert segment(tmp_path / "fleet") == 3
    done = tmp_path / "out/monday/b/b.mcap"
    written = done.stat().st_mtime_ns
    shutil.copy(tmp_path / "fleet/monday/b/b.mcap", tmp_path / "fleet/a.mcap")
    assert segment(tmp_path / "fleet") == 0 and done.stat().st_mtime_ns == written
    assert_frames(tmp_path / "out/a", range(2))
    done.unlink()
    assert segment(tmp_path / "fleet") == 0
    assert_frames(done.parent, range(2))


def assert_unfinished_but_open(folder):
    result = summary(folder)
    assert result["status"] == "unfinished" and result["frames_out"] > 0
    assert len(read_back(folder)[LABELS]) - result["frames_out"] in (0, 1)
    with rosbag2.Reader(folder) as reader:
        assert sum(1 for _ in reader.messages()) == reader.message_count > 0
    assert "informer_status: unfinished" in (folder / "metadata.yaml").read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_redone(segment, tmp_path, stop):
    command = write_bag(tmp_path / "drive", raw_frames(70)), "--outputs", "labels,overlay"  # which fill chunks soon
    process = segment(*command, run=lambda *words: start("-m", "informer_model", *words))
    file = tmp_path / "out/drive/drive.mcap"
    while not (file.exists() and file.stat().st_size > 1000):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[0]
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert_unfinished_but_open(file.parent)
    else:
        assert not (file.parent / "summary.json").exists()
    assert segment(*command) == 0 and summary(file.parent)["frames_out"] == 70


def test_a_full_disk_leaves_a_bag_that_opens(segment, tmp_path):
    def run(*words):
        return python(
            "-m",
            "informer_model",
            *words,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000,) * 2),
        )

    status, output = segment(write_bag(tmp_path / "drive", raw_frames(60)), "--outputs", "labels,overlay", run=run)
    assert status == 1 and "Free some space" in output and "Traceback" not in output, output
    assert_unfinished_but_open(tmp_path / "out/drive")


def test_two_shards_share_one_cold_cache_and_one_folder(toy_model, tmp_path):
    for name in "abcde":
        write_bag(tmp_path / "fleet" / name, raw_frames(2))
    command = [
        "-m",
        "informer_model",
        "segment",
        tmp_path / "fleet",
        "--out",
        tmp_path / "out",
        "--model",
        toy_model,
        "--backend",
        "cpu",
    ]
    shards = [
        start(*command, "--shard", f"{index}/2", env={"INFORMER_CACHE": str(tmp_path / "cache")}) for index in range(2)
    ]
    outputs = [shard.communicate()[0] for shard in shards]
    assert [shard.returncode for shard in shards] == [0, 0], outputs
    assert "3 complete" in outputs[0] and "2 complete" in outputs[1] and "".join(outputs).count("Exporting") == 1
    for name in "abcde":
        assert_frames(tmp_path / "out" / name, range(2))
    assert "from 0 to N - 1" in refused(*command[2:], "--shard", "2/2")


def test_real_bags_and_a_real_h264_drive_give_the_same_labels_twice(segment, tmp_path, capsys):
    fleet = shutil.copytree(real_data() / "bags", tmp_path / "fleet", copy_function=shutil.copyfile)
    fleet.chmod(0o755)
    images = [
        image for _, image in zip(range(8), VideoReader(real_data() / "dashcam/highway_960x540.mp4"), strict=False)
    ]
    packets = bags.video(images, "h264", types.COMPRESSED_VIDEO)
    write_bag(fleet / "highway", [(CAMERA, order, message) for order, (_, message) in enumerate(packets)])
    assert segment(fleet, out="first") == segment(fleet, out="second") == 0
    assert "skipping /spot/depth/frontleft/image, which holds depth" in capsys.readouterr().err
    for name, frames in (("ros1_raw", 3), ("ros1_compressed", 3), ("images", 3), ("highway", 8)):
        assert read_back(tmp_path / "first" / name) == read_back(tmp_path / "second" / name)
        assert summary(tmp_path / "first" / name)["frames_out"] == frames


@pytest.mark.parametrize("quality", [30, 90])
def test_the_bag_is_at_most_twice_its_jpeg_frames(segment, tmp_path, quality):
    video = VideoReader(real_data() / "dashcam/traffic_1280x720.mp4")
    frames = [
        (CAMERA, number, bags.jpeg(number, image, quality)) for number, image in zip(range(4), video, strict=False)
    ]
    assert segment(write_bag(tmp_path / "drive", frames)) == 0
    assert (tmp_path / "out/drive/drive.mcap").stat().st_size <= 2 * sum(len(message.data) for *_, message in frames)


def test_a_missing_part_makes_the_result_partial_until_it_arrives(segment, tmp_path, capsys):
    (tmp_path / "drive").mkdir()
    parts = [
        write_bag(tmp_path / f"p{index}", raw_frames(3)[index : index + 1]) / f"p{index}.mcap" for index in range(3)
    ]
    for index in (0, 2):
        parts[index].rename(tmp_path / f"drive/drive_{index}.mcap")
    assert segment(tmp_path / "drive") == 3 and "drive_1.mcap is missing" in capsys.readouterr().err
    parts[1].rename(tmp_path / "drive/drive_1.mcap")
    assert segment(tmp_path / "drive") == 0
    assert_frames(tmp_path / "out/drive", range(3))


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"index_types": IndexType.CHUNK}])
def test_an_mcap_without_an_index_and_out_of_order(segment, tmp_path, options):
    with (tmp_path / "fast.mcap").open("wb") as file:
        writer = McapWriter(file, **options)
        writer.start("ros2")
        channel = writer.register_channel(CAMERA, "cdr", writer.register_schema(types.IMAGE, "ros2msg", b""))
        for number in (0, 2, 1):
            data = bytes(types.typestore().serialize_cdr(bags.raw(number, SCENES[number][0]), types.IMAGE))
            writer.add_message(channel, log_time(number), data, log_time(number))
        writer.finish()
    assert segment(tmp_path / "fast.mcap") == 0
    assert_frames(tmp_path / "out/fast", range(3))


def test_a_camera_without_one_good_frame_makes_the_result_partial(segment, tmp_path):
    odd = ("/rear/image", 0, bags.raw(0, SCENES[0][0], encoding="rgb9"))
    assert segment(write_bag(tmp_path / "drive", [*raw_frames(1), odd])) == 3
    assert "rgb9" in summary(tmp_path / "out/drive")["problem"]
    assert "rgb9" in segment(write_bag(tmp_path / "only", [odd]), run=refused)
