"""The deformable-attention kernel, shared by the TensorRT plugin and the `torch` back end."""
