"""Measurements that anyone can rerun. Each compares things timed in one run."""
