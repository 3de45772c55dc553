"""The `segmenter` executable."""

from __future__ import annotations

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
            node.stop()
            node.destroy_node()


if __name__ == "__main__":
    main()
