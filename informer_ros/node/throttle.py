"""Warnings that do not flood the log."""

from __future__ import annotations

import time

from rclpy.node import Node

_EVERY_SECONDS = 10.0


class ThrottledWarnings:
    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._warned: dict[str, float] = {}

    def warn(self, kind: str, text: str, every: float = _EVERY_SECONDS) -> None:
        """At most one of each kind in `every` seconds."""
        now = time.monotonic()
        self._warned = {key: until for key, until in self._warned.copy().items() if now < until}
        if kind not in self._warned:
            self._warned[kind] = now + every
            self._logger.warning(text)
