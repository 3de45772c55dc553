"""TensorBoard curves and sample predictions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from informer_model.core.classes import IGNORE, LabelClass
from informer_model.core.pixels import resize_labels, size_of
from informer_model.media.drawing import Painter
from informer_model.network.query_decoder import Prediction

PICTURES_IN_A_RUN = 20


class TensorBoardLog:
    def __init__(self, folder: Path, classes: Sequence[LabelClass], membership: NDArray[np.bool_], steps: int) -> None:
        self.writer = SummaryWriter(str(folder))
        self._painter = Painter(classes)
        self._ids = np.array([item.id for item in classes], np.uint8)
        self._target_ids = np.full(256, IGNORE, np.uint8)
        self._target_ids[: len(membership)] = self._ids[membership.argmax(1)]
        self._picture_every = max(1, steps // PICTURES_IN_A_RUN)

    def observe(self, step: int, values: dict[str, float], frames: Tensor, targets: Tensor, last: Prediction) -> None:
        for name, value in values.items():
            self.writer.add_scalar(name if name == "rate" else f"loss/{name}", value, step)
        if step % self._picture_every == 0:
            image = frames[0].cpu().numpy()
            predicted = resize_labels(self._ids[last.scores()[0].argmax(0).cpu().numpy()], size_of(image))
            truth = self._target_ids[targets[0].cpu().numpy()]
            panels = np.hstack((image, self._painter.color(truth), self._painter.color(predicted)))
            self.writer.add_image("frame, truth, prediction", panels, step, dataformats="HWC")
