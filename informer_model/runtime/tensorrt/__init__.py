"""The `tensorrt` back end: plugin, builder and engine."""
