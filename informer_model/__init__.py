"""INFormer: train it, export it and run it. Nothing here imports ROS."""

from typing import TYPE_CHECKING

from informer_model.core.errors import InformerError

if TYPE_CHECKING:
    from informer_model.runtime.segmenter import Segmentation, Segmenter

__all__ = ["InformerError", "Segmentation", "Segmenter"]


def __getattr__(name: str) -> type:
    # On demand: the launch file imports this package in a Python that lacks its dependencies.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from informer_model.runtime import segmenter

    return getattr(segmenter, name)
