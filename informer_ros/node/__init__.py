"""The ROS end of the pipeline."""
