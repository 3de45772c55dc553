import pytest

from informer_ros.node.meter import Meter
from informer_ros.node.scheduling import FrameScheduler


def test_a_fast_camera_gets_its_newest_frame_served_and_no_extra_turns():
    turns, served = FrameScheduler(), []
    for step in range(6):
        turns.offer("fast", (step, "old"))
        assert turns.offer("fast", (step, "new"))
        if step % 2 == 0:
            turns.offer("slow", (step, "only"))
        served.append(turns.take())
    assert [owner for owner, _ in served] == ["fast", "slow"] * 3
    assert [frame for owner, frame in served if owner == "fast"] == [(0, "new"), (2, "new"), (4, "new")]
    turns.close()
    assert turns.take() is None


def test_a_rate_falls_to_zero_when_frames_stop():
    meter = Meter(0)
    for number in range(100):
        meter.count_arrival(number / 10, dropped_another=False)
    assert meter.rates(9.95)[0] == pytest.approx(10) and 0 < meter.rates(12)[0] < 7 and meter.rates(20) == (0, 0)
