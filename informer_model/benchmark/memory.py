"""Resident memory of a process on Linux, in MB."""

from __future__ import annotations

import re
from pathlib import Path


def memory_mb(process: int | str = "self", peak: bool = False) -> float:
    # Unlike getrusage, this does not inherit the peak of the process that started this one.
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[0]) * 1024 / 1e6
