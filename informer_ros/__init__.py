"""The ROS 2 node. The launch file imports this package in a Python that may have nothing else installed."""
