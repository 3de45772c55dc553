"""Frames from images, video and bags, and the pictures drawn from labels."""
