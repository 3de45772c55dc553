"""From frames to products, without ROS: the one pipeline behind the node, bags and pictures."""
