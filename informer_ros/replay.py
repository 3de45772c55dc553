"""The `replay` executable, which `input:=` starts."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from informer_model.core.errors import InformerError
from informer_ros.process import ros_process


def main() -> None:
    with ros_process():
        from rclpy.utilities import remove_ros_args

        from informer_ros.playback.player import Player

        parser = argparse.ArgumentParser(prog="replay", description="Play a bag or a video into a running segmenter.")
        parser.add_argument("input", type=Path)
        parser.add_argument("--loop", action="store_true")
        parser.add_argument("--rate", type=float, default=1.0, help="times real time")
        arguments = parser.parse_args(remove_ros_args(sys.argv)[1:])
        if not 0 < arguments.rate <= 1000:
            raise InformerError(f"The rate {arguments.rate} must be above 0, and at most 1000.")
        player = Player()
        try:
            player.play(arguments.input, arguments.loop, arguments.rate)
        finally:
            player.destroy_node()


if __name__ == "__main__":
    main()
