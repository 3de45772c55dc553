"""One sensor's counts and timings, on a steady clock. Needs no ROS."""

from __future__ import annotations

import threading
from collections import deque
from typing import NamedTuple

_WINDOW_SECONDS = 5.0
_MAX_EVENTS = 1000


class Timing(NamedTuple):
    arrived: float
    published: float
    model_seconds: float


class Meter:
    def __init__(self, now: float) -> None:
        self.started = now
        self.received = self.published = self.dropped = self.broken = 0
        self.last_arrival: float | None = None
        self.last_result: Timing | None = None
        self._arrivals: deque[float] = deque(maxlen=_MAX_EVENTS)
        self._results: deque[float] = deque(maxlen=_MAX_EVENTS)
        self._lock = threading.Lock()

    def count_arrival(self, now: float, dropped_another: bool) -> None:
        with self._lock:
            self.received, self.dropped, self.last_arrival = self.received + 1, self.dropped + dropped_another, now
            self._arrivals.append(now)

    def count_result(self, timing: Timing) -> None:
        with self._lock:
            self.published, self.last_result = self.published + 1, timing
            self._results.append(timing.published)

    def silence(self, now: float) -> float:
        return now - (self.started if self.last_arrival is None else self.last_arrival)

    def rates(self, now: float) -> tuple[float, float]:
        """Frames a second, in and out."""
        with self._lock:
            return _rate(self._arrivals, now), _rate(self._results, now)


def _rate(times: deque[float], now: float) -> float:
    recent = [time for time in times if time > now - _WINDOW_SECONDS]
    if len(recent) < 2:
        return len(recent) / _WINDOW_SECONDS
    # The silence since the last event counts once it is longer than the usual gap.
    span = recent[-1] - recent[0]
    return (len(recent) - 1) / max(span, now - recent[0] - span / (len(recent) - 1), 1e-9)
