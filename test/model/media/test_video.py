import os
from fractions import Fraction

import numpy as np
import pytest

from informer_model.media.video import VideoReader, write_video
from support.videos import as_played, write_clip

UNEVEN = [0, 40, 80, 120, 420, 720, 5000, 5040, 5340]
NOISE = list(np.random.default_rng(0).integers(0, 256, (20, 48, 60, 3), np.uint8))


def copied(path, every=1):
    """How a copy through our reader and writer plays."""
    video, copy = VideoReader(path), path.with_name("copy.mp4")
    with write_video(copy, video.rate / every, video.time_base) as writer:
        for frame in video.timed(every):
            writer.write_timed(frame)
    assert video.damage is None
    return as_played(copy)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.mov"])
def test_uneven_timing_and_gaps_are_kept(tmp_path, name):
    path = write_clip(tmp_path / name, NOISE[:8], UNEVEN)
    assert copied(path)[0] == UNEVEN
    assert copied(path, every=3)[0] == [0, 120, 5000, 5340]


def test_uneven_timing_with_reordered_frames_keeps_its_length(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", [np.zeros_like(NOISE[0])] * 3, [0, 40, 700, 740], bf="2")
    assert copied(path)[0] == as_played(path)[0] == [0, 40, 700, 740]


def test_frames_that_an_avi_s_camera_dropped_are_a_gap_and_no_damage(tmp_path):
    times = [0, 100, 200, 1500, 1600, 1700]
    assert copied(write_clip(tmp_path / "clip.avi", NOISE[:5], times, "mjpeg"))[0] == times


@pytest.mark.parametrize("name", ["clip.mp4", "clip.avi", "clip.ts", "clip.flv", "clip.h264"])
def test_reordered_frames_play_evenly_from_the_start(tmp_path, name):
    smooth = [np.full((48, 60, 3), 10 * number, np.uint8) for number in range(12)]
    times = copied(write_clip(tmp_path / name, smooth, bf="2"))[0]
    assert len(times) == 13 and times[0] <= 200 and set(np.diff(times)) == {100}


def test_a_clock_that_jumps_back_goes_on(tmp_path):
    part = write_clip(tmp_path / "part.ts", NOISE[:4]).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + part)
    assert [frame.time for frame in VideoReader(tmp_path / "joined.ts").timed()] == [Fraction(n, 10) for n in range(8)]


def test_frames_that_an_editor_trimmed_are_no_damage(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", NOISE, range(-1000, 1001, 100), g="5")
    assert copied(path)[0] == list(range(0, 1001, 100))


@pytest.mark.parametrize(
    ("tags", "width", "shape"),
    [
        ({"pixel_aspect": Fraction(64, 45)}, 60, Fraction(16, 9)),
        ({"pixel_aspect": Fraction(64, 45), "rotation": (90, False)}, 60, Fraction(9, 16)),
        ({"codec": "mjpeg"}, 59, Fraction(59, 48)),
    ],
)
def test_the_shape_is_kept(tmp_path, tags, width, shape):
    images = [image[:, :width].copy() for image in NOISE[:2]]
    assert copied(write_clip(tmp_path / "clip.mov", images, **tags))[1] == shape


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_come_as_a_player_shows_them(tmp_path, degrees, mirrored):
    image = np.zeros((48, 60, 3), np.uint8)
    image[:16, :32] = 255
    (frame,) = VideoReader(write_clip(tmp_path / "clip.mp4", [image], rotation=(degrees, mirrored)))
    shown = np.rot90(image, degrees // 90)
    assert np.array_equal(frame > 127, (shown[:, ::-1] if mirrored else shown) > 127)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mjpeg")])
def test_a_cut_off_video_is_never_whole(tmp_path, name, codec):
    video = VideoReader(write_clip(tmp_path / name, NOISE, codec=codec))
    assert len(list(video)) == 20 and video.damage is None
    os.truncate(video.path, video.path.stat().st_size * 2 // 3)
    video = VideoReader(video.path)
    assert 5 < len(list(video)) < 20 and "cut off" in video.damage


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, name):
    assert len(copied(write_clip(tmp_path / name, NOISE[:4], sound=3))[0]) == 5
