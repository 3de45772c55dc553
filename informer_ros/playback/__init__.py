"""Recordings, played into a running node."""
