"""How right `informer calibrate` and the node's pitch check are, on SemanticKITTI with a camera that is turned."""

from __future__ import annotations

import argparse
import copy
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import planner_products
from benchmarks.kitti_bags import CAMERA, LIDAR, LIDAR_IN_BASE, Sequence, find_sequences
from informer_model.core.errors import InformerError
from informer_model.core.reporting import one_line_errors
from informer_model.core.tables import markdown_table
from informer_model.media.bags.writer import BagWriter
from informer_model.media.images import read_rgb, write_image
from informer_model.perception.geometry.mounting import OPTICAL_IN_BODY, optical_pose
from informer_model.perception.geometry.transforms import Matrix, apply, rigid
from informer_model.perception.log_feed import LogOptions
from informer_model.perception.results import Result
from informer_model.perception.stages.pitch_check import PitchCheck
from informer_model.runtime.segmenter import Segmenter
from informer_model.tools.calibration.mountings import body_angles, measure
from informer_model.tools.calibration.pairs import read_drive

# Degrees of roll, pitch and yaw, and the log's other sensors. Turning up much further would leave no road in view.
_TRIALS = (((0, 0, 0), "/tf"), ((10, 5, -10), "/tf"), ((-6, -3, 7), LIDAR))
_ROAD = 40


def _turned(sequence: Sequence, degrees: tuple[float, ...], folder: Path) -> Sequence:
    """As a camera that is turned so in its bracket would have seen it."""
    turn = OPTICAL_IN_BODY.T @ rigid((0, 0, 0), Rotation.from_euler("xyz", degrees, degrees=True)) @ OPTICAL_IN_BODY
    warp = sequence.matrix @ turn[:3, :3].T @ np.linalg.inv(sequence.matrix)
    turned = copy.copy(sequence)
    turned.images, turned.optical_in_base = [folder / p.name for p in sequence.images], sequence.optical_in_base @ turn
    for original, path in zip(sequence.images, turned.images, strict=True):
        image = read_rgb(original)
        write_image(path, np.asarray(cv2.warpPerspective(image, warp, image.shape[1::-1], flags=cv2.INTER_CUBIC)))
    return turned


def _true_pose(sequence: Sequence) -> Matrix:
    """The optical frame above the road that the lidar measures. KITTI's own base frame is tilted against that."""
    planes = []
    for number in range(len(sequence.images)):
        x, y, z = apply(LIDAR_IN_BASE, sequence.points(number))
        road = (sequence.labels(number) & 0xFFFF == _ROAD) & (x > 5) & (x < 20) & (abs(y) < 8)
        planes.append(np.linalg.lstsq(np.stack((x, y, 1 + 0 * x), 1)[road], z[road], rcond=None)[0])
    along, across, height = np.mean(planes, 0)
    road_in_base = rigid((0, 0, height), Rotation.from_rotvec((across, -along, 0)))
    return np.linalg.inv(road_in_base) @ sequence.optical_in_base


def calibration_errors(sequence: Sequence, segmenter: Segmenter) -> Iterator[list[str]]:
    unturned = None
    for degrees, sensor in _TRIALS:
        with tempfile.TemporaryDirectory() as scratch:
            turned = _turned(sequence, degrees, Path(scratch))
            writer = BagWriter(Path(scratch, "bag"))
            for topic, stamp, message in turned.messages():
                if topic == sensor or topic.startswith("/camera"):
                    writer.write(topic, message.__msgtype__, stamp, message)
            writer.close("complete")
            try:
                (found,) = measure(read_drive(Path(scratch, "bag"), LogOptions(), None), lambda: segmenter, None)
            except InformerError as error:
                if unturned is None:  # The other trials are compared with this one.
                    raise
                yield [sequence.folder.name, str(degrees), f"refused: {str(error).rpartition(': ')[2]}", "-", "-"]
                continue
        pose, truth = optical_pose(found.pose), _true_pose(turned)
        unturned = pose if unturned is None else unturned
        expected = unturned @ np.linalg.inv(sequence.optical_in_base) @ turned.optical_in_base
        errors = (np.degrees(body_angles(pose) - body_angles(other)) for other in (truth, expected))
        cells = (", ".join(f"{angle:+.2f}" for angle in error) for error in errors)
        yield [
            sequence.folder.name,
            str(degrees),
            *cells,
            f"{pose[2, 3] / truth[2, 3] - 1:+.1%} by {found.height_source}",
        ]


def pitch_check_rows(sequence: Sequence, results: list[Result]) -> Iterator[list[str]]:
    """The last frame's map, with the configured pitch off by so many degrees."""
    metres = np.linalg.norm(sequence.vehicle[len(results) - 1][:3, 3] - sequence.vehicle[0][:3, 3])
    for degrees in (0, 2, -2):
        wrong = rigid((0, 0, 0), Rotation.from_euler("y", degrees, degrees=True))
        configured = copy.copy(sequence)
        configured.optical_in_base = sequence.optical_in_base.copy()
        configured.optical_in_base[:3, :3] = wrong[:3, :3] @ sequence.optical_in_base[:3, :3]
        shares = []
        for is_checked in (False, True):
            replay = planner_products.Replay(configured, results, ["ground_map"], False, check_pitch=is_checked)
            cells: Counter[str] = planner_products.count_map(sequence, replay, results, len(results) - 1)
            shares.append(f"{1 - cells['free_road'] / max(cells['free'], 1):.1%}")
        yield [sequence.folder.name, f"{metres:.0f}", f"{degrees:+d}", *shares]


def pitch_check_milliseconds(sequence: Sequence, results: list[Result]) -> list[float]:
    replay = planner_products.Replay(sequence, results, ["ground_map"], False, check_pitch=False)
    setup = copy.copy(replay.pipeline.setup)
    setup.settings = setup.settings.model_copy(update={"check_pitch": True})
    check, camera, times = PitchCheck(setup), replay.pipeline.cameras[CAMERA], []
    for view in planner_products.views_of(replay, camera, results):
        start = time.process_time()
        check.on_view(view, 0)
        times.append(1000 * (time.process_time() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sequences/")
    parser.add_argument("--model", default="starter", help="one with Cityscapes' ids")
    given = parser.parse_args()
    with one_line_errors():
        sequences, segmenter = find_sequences(given.data), Segmenter.load(given.model)
        heading = ["Sequence", "Turned by", "Roll, pitch, yaw against lidar and poses", "Against the turn", "Height"]
        print(markdown_table([heading, *(row for item in sequences for row in calibration_errors(item, segmenter))]))
        cv2.setNumThreads(1)
        segmented = [(item, planner_products.segment_sequence(segmenter, item)) for item in sequences]
        heading = ["Sequence", "Metres", "Pitch is off by", "Wrongly free cells, unchecked", "Checked"]
        print("\n" + markdown_table([heading, *(row for item in segmented for row in pitch_check_rows(*item))]))
        times = [value for item in segmented for value in pitch_check_milliseconds(*item)]
        print(f"\nThe check takes {np.median(times):.1f} ms a frame on one core (median).")


if __name__ == "__main__":
    main()
