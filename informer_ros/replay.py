"""The `replay` executable, which `input:=` starts."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from informer_ros.process import ros_process


def main() -> None:
    with ros_process():
        from rclpy.utilities import remove_ros_args

        from informer_ros.player import Player

        parser = argparse.ArgumentParser(prog="replay", description="Play a bag or a video into a running segmenter.")
        parser.add_argument("input", type=Path)
        parser.add_argument("--loop", action="store_true")
        arguments = parser.parse_args(remove_ros_args(sys.argv)[1:])
        player = Player()
        try:
            player.play(arguments.input, arguments.loop)
        finally:
            player.destroy_node()


if __name__ == "__main__":
    main()
