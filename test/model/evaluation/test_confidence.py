import numpy as np
import pytest

from informer_model.core.calibration import Calibration
from informer_model.evaluation.confidence import ConfidenceCounts, fit_calibration


def counted(names, truth, predicted, confidence):
    counts = ConfidenceCounts(names)
    counts.add(np.array(truth, np.uint16), np.array(predicted, np.uint16), np.array(confidence, np.uint8))
    return counts


def test_the_error_is_the_mean_gap_over_labelled_pixels():
    # Sure and right 3 times of 4; a fifth sure and right once; and one pixel without a label.
    counts = counted(["a", "b"], [0, 0, 1, 1, 0, 2], [0, 0, 1, 0, 0, 2], [255, 255, 255, 255, 51, 255])
    assert counts.calibration_error() == pytest.approx((4 * 0.25 + 0.8) / 5) and counts.road_calls() == []


def test_road_users_called_road_are_counted_at_each_threshold():
    names = ["road", "person", "truck", "sky"]
    counts = counted(names, [1, 1, 1, 1, 2, 0, 0, 3], [0, 0, 1, 3, 0, 0, 3, 3], [127, 240, 255, 255, 128, 200, 9, 9])
    at = {row.pop("min_confidence"): row for row in counts.road_calls()}
    assert at[0] == {"people": 50, "riders": None, "vehicles": 100, "not_road": 50, "road": 50}
    assert [(at[level]["people"], at[level]["vehicles"]) for level in (0.5, 0.9, 0.95)] == [(25, 100), (25, 0), (0, 0)]


def test_a_fit_cures_overconfidence_on_other_pixels():
    def pixels(seed):
        rng = np.random.default_rng(seed)
        raw = (255 * rng.beta(5, 1, 50_000)).astype(np.uint8)
        return np.zeros(len(raw)), rng.random(len(raw)) > (raw / 255) ** 3, raw

    calibration = fit_calibration([counted("ab", *pixels(0))], ["held out"])
    truth, predicted, raw = pixels(1)
    before, after = counted("ab", truth, predicted, raw), counted("ab", truth, predicted, calibration.table()[raw])
    assert before.calibration_error() > 0.15 and after.calibration_error() < 0.01
    before.calibrate(calibration)
    assert before.calibration_error() == after.calibration_error()


def test_road_that_is_underconfident_is_cured_beside_other_classes_that_are_overconfident():
    rng = np.random.default_rng(0)
    raw, predicted = (255 * rng.beta(3, 1, 100_000)).astype(np.uint8), rng.integers(2, size=100_000)
    truth = np.where(rng.random(len(raw)) < (raw / 255) ** np.where(predicted, 2, 0.5), predicted, 1 - predicted)
    counts = counted(["road", "sidewalk"], truth, predicted, raw)
    calibration = fit_calibration([counts], ["held out"])
    published = np.where(predicted, calibration.table()[raw], calibration.road.table()[raw])
    for label in (0, 1):
        own = (values[predicted == label] for values in (truth, predicted, published))
        assert counted(["road", "sidewalk"], *own).calibration_error() < 0.015
    counts.calibrate(calibration)
    after = counted(["road", "sidewalk"], truth, predicted, published)
    assert (counts.bins(), counts.road_calls()) == (after.bins(), after.road_calls())


def test_a_curve_keeps_the_order_of_confidences_and_the_default_their_values():
    np.testing.assert_array_equal(Calibration().table(), np.arange(256))
    for low, high, shift in np.random.default_rng(0).uniform((0, 0, -20), 20, (200, 3)):
        assert (np.diff(Calibration(low=low, high=high, shift=shift).table().astype(int)) >= 0).all()
