"""Wall time of `informer segment` on logs of very uneven length: fixed shards, and as many workers under Ray."""

from __future__ import annotations

import argparse
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from informer_model.benchmark.logs import _write_log as write_log
from informer_model.core.errors import InformerError
from informer_model.core.reporting import one_line_errors
from informer_model.core.tables import markdown_table
from informer_model.media import street
from informer_model.media.encodings import encode_jpeg
from informer_model.runtime.child import package_environment

_LENGTHS = (16, 8, 4, 2, 2, 1, 1, 1, 1)  # in multiples of the shortest


def _largest_share(lengths: Sequence[int], shards: int) -> float:
    return max(sum(lengths[index::shards]) for index in range(shards)) / sum(lengths)


def _typical_order(shards: int) -> list[int]:
    """How even fixed shards are depends on the order of the logs, so this takes the median of many."""
    rng = random.Random(0)
    orders = [rng.sample(_LENGTHS, len(_LENGTHS)) for _ in range(1001)]
    median = statistics.median_low(_largest_share(order, shards) for order in orders)
    return next(order for order in orders if _largest_share(order, shards) == median)


def _seconds(commands: Sequence[Sequence[str]], threads: int) -> float:
    """Until the last of these processes has ended. None may borrow the cores of another, as on separate machines."""
    environment, start = package_environment() | {"OMP_NUM_THREADS": str(threads)}, time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        running = [
            subprocess.Popen(
                [sys.executable, "-m", "informer_model", "segment", *command], env=environment, stderr=output
            )
            for command in commands
        ]
        failures = [process for process in running if process.wait()]
        if failures:
            output.seek(0)
            raise InformerError(f"A run failed: {output.read().strip().splitlines()[-1:]}")
    return time.perf_counter() - start


def _bags_in(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*.mcap")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m informer_model.benchmark.fleet", description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--frames", type=int, default=10, help="in the shortest log; all hold 36 times as many")
    parser.add_argument("--workers", type=int, default=2)
    given = parser.parse_args()
    lengths, threads = _typical_order(given.workers), max(1, (os.cpu_count() or 1) // given.workers)
    jpegs = [encode_jpeg(image) for image in itertools.islice(street.drive(), 20)]
    with one_line_errors(), tempfile.TemporaryDirectory() as scratch:
        logs, by_shards, by_ray = (Path(scratch, name) for name in ("logs", "shards", "ray"))
        for number, length in enumerate(lengths):
            write_log(logs / f"log{number}", itertools.islice(itertools.cycle(jpegs), length * given.frames))
        write_log(Path(scratch, "first"), jpegs[:1])
        model = f"--model={given.model}"
        _seconds([[f"{scratch}/first", model, f"--out={scratch}/warm"]], threads)  # fills the caches
        shards = [
            [str(logs), model, f"--out={by_shards}", f"--shard={index}/{given.workers}"]
            for index in range(given.workers)
        ]
        shard_seconds = _seconds(shards, threads)
        fleet = [str(logs), model, f"--out={by_ray}", "--ray=local", f"--workers={given.workers}"]
        ray_seconds = _seconds([fleet], threads)
        same = _bags_in(by_shards) == _bags_in(by_ray)
    print(f"Frames in each log: {', '.join(str(length * given.frames) for length in lengths)}.")
    print(f"The largest shard has {_largest_share(lengths, given.workers):.0%} of them.")
    print(f"The two results are {'the same' if same else 'NOT the same'}, byte for byte.\n")
    rows = [
        ["Run", "Seconds, with its start", "Of the shards' time"],
        [f"{given.workers} fixed shards", f"{shard_seconds:.1f}", "1.00"],
        [f"{given.workers} workers under Ray", f"{ray_seconds:.1f}", f"{ray_seconds / shard_seconds:.2f}"],
    ]
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
