"""Measure the node."""

from __future__ import annotations

import argparse
import sys

import rclpy

from informer_model.core.reporting import one_line_errors
from informer_model.core.tables import markdown_table
from informer_ros.benchmark.measurements import TRIALS
from informer_ros.local_node import isolate

_MAX_GROWTH_PERCENT = 5


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m informer_ros.benchmark", description=__doc__)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=[name for name in TRIALS if name != "soak"])
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seconds", type=float, default=60)
    given = parser.parse_args()
    isolate()
    rclpy.init(args=[])
    with one_line_errors():
        results = {name: TRIALS[name](given.model, given.seconds) for name in given.trials}
    rows = [
        (trial, name, f"{value:.2f}".removesuffix(".00"))
        for trial, figures in results.items()
        for name, value in figures.items()
    ]
    print(markdown_table([("Trial", "Figure", "Value"), *rows]))
    if (soak := results.get("soak")) and (soak["growth, %"] >= _MAX_GROWTH_PERCENT or soak["exit status"]):
        sys.exit(f"error: the node grew by {_MAX_GROWTH_PERCENT}% or more, or did not end cleanly.")


if __name__ == "__main__":
    main()
