import numpy as np
import pytest

from informer_model.core.pixels import resize_labels
from informer_model.core.sizes import Size
from informer_model.runtime.enlarging import at_size


def disc(size):
    """The outputs of a network that sees a disc, whose score falls off gently at its edge."""
    rows, columns = ((np.arange(length) + 0.5) / length - 0.5 for length in size.shape)
    inside = 1 / (1 + np.exp(50 * (np.hypot(rows[:, None], columns) - 0.35)))
    confidence = np.round(255 * np.maximum(inside, 1 - inside)).astype(np.uint8)
    return {"labels": (inside > 0.5).astype(np.uint8), "confidence": confidence}


def test_an_edge_lies_where_the_scores_cross_and_not_on_the_stairs():
    small, size = disc(Size(52, 28)), Size(275, 154)
    smooth = at_size(small, small["confidence"], size, ["labels"])["labels"]
    truth = disc(size)["labels"]
    assert (smooth != truth).sum() < 0.25 * (resize_labels(small["labels"], size) != truth).sum()


@pytest.mark.parametrize("seed", range(40))
def test_every_pixel_stays_near_its_place_with_all_of_its_outputs(seed):
    rng = np.random.default_rng(seed)
    own = Size(*map(int, rng.integers(1, 16, 2)))
    size = Size(*(int(side * rng.choice((1, rng.uniform(1, 7)))) for side in own))
    labels, confidence = (rng.integers(limit, size=own.shape, dtype=np.uint8) for limit in (3, 256))
    outputs = {"labels": labels, "place": np.arange(own.area, dtype=np.uint8).reshape(own.shape)}
    enlarged = at_size(outputs, confidence, size, outputs)
    np.testing.assert_array_equal(enlarged["labels"], labels.take(enlarged["place"]))
    np.testing.assert_array_equal(enlarged["place"], at_size(outputs, confidence, size, ["place"])["place"])
    assert len(np.unique(enlarged["place"])) == own.area
    rows, columns = np.divmod(enlarged["place"], own.width)
    assert np.abs(rows + 0.5 - (np.arange(size.height)[:, None] + 0.5) * own.height / size.height).max() <= 1
    assert np.abs(columns + 0.5 - (np.arange(size.width) + 0.5) * own.width / size.width).max() <= 1
