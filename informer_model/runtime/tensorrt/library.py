"""TensorRT itself."""

import os

# tensorrt-rtx has NVIDIA's parser and builder and needs no GPU, so the tests choose it. It cannot run our plugin.
if os.environ.get("INFORMER_TENSORRT") == "rtx":
    import tensorrt_rtx as trt
else:
    import tensorrt as trt

# TensorRT keeps the first logger that it is given, so this one lives as long as the process.
LOGGER = trt.Logger(trt.Logger.WARNING)

__all__ = ["LOGGER", "trt"]
