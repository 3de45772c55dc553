"""The `segmenter` executable."""

from __future__ import annotations

import os
from collections.abc import Sequence

from informer_ros.process import ros_process


def main(args: Sequence[str] | None = None) -> None:
    with ros_process(args):
        import rclpy

        from informer_ros.node import SegmenterNode

        node = SegmenterNode()
        try:
            rclpy.spin(node)
        finally:
            if not node.stop():  # An export or an engine build. Tearing ROS down beneath it could crash.
                os._exit(0)
            node.destroy_node()


if __name__ == "__main__":
    main()
