"""The node, measured over DDS between processes: python -m informer_ros.benchmark"""
