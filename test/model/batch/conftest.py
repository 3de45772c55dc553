from functools import cache

import pytest

from informer_model import Segmenter

_load = cache(Segmenter.load)


@pytest.fixture
def loaded_once(monkeypatch):
    """Loading takes longer than the few frames of these tests, so runs with the same settings share one model."""
    monkeypatch.setattr(Segmenter, "load", _load)
