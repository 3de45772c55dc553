"""Read every file of a data set once, so that no bad one can end a run later."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from informer_model.core.classes import IGNORE
from informer_model.core.errors import InformerError
from informer_model.core.progress import track
from informer_model.data.datasets import Dataset, LabelledFrame, Pair

log = logging.getLogger(__name__)
_SHOWN = 20
_MAX_THREADS = 8  # A Mapillary frame takes hundreds of MB in each.


@dataclass
class Findings:
    """Reads frames, and remembers what was wrong with them."""

    dataset: Dataset
    skipped: list[str] = field(default_factory=list)
    unknown: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def read(self, pair: Pair) -> LabelledFrame | None:
        try:
            frame = self.dataset.read(pair)
        except InformerError as error:
            self.skipped.append(str(error))
            return None
        for value in frame.unknown_values:
            self.unknown[value].append(str(pair.labels))
        return frame

    def lines(self) -> list[str]:
        return [
            *sorted(self.skipped),
            *(f"{path} has no partner of the same name." for path in self.dataset.unpaired),
            *(
                f"The label value {value} is unknown and ignored, in {len(paths)} files such as {min(paths)}."
                for value, paths in sorted(self.unknown.items(), key=lambda item: (-len(item[1]), item[0]))
            ),
        ]

    def report(self) -> None:
        lines, name = self.lines(), self.dataset.name
        if len(self.skipped) == len(self.dataset.pairs):
            raise InformerError(f"{name}: none of its {len(self.skipped)} frames can be used. {lines[0]}")
        if lines:
            shown = lines[:_SHOWN]
            if len(lines) > _SHOWN:
                shown.append(f"and {len(lines) - _SHOWN} more")
            log.warning(
                "%s: %d corrupt or mis-sized frames and %d unpaired files left out; %d unknown label values:\n  %s",
                name,
                len(self.skipped),
                len(self.dataset.unpaired),
                len(self.unknown),
                "\n  ".join(shown),
            )


@dataclass(frozen=True)
class AuditedDataset:
    dataset: Dataset  # the usable pairs alone
    shares: NDArray[np.float64]  # [frames, meanings]: the share of each frame's pixels
    problems: list[str]


def audit(dataset: Dataset) -> AuditedDataset:
    findings = Findings(dataset)

    def shares(pair: Pair) -> NDArray[np.float64] | None:
        frame = findings.read(pair)
        if frame is None:
            return None
        return (
            np.bincount(frame.labels.ravel(), minlength=IGNORE)[: len(dataset.label_set.meanings)] / frame.labels.size
        )

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        results = list(track(pool.map(shares, dataset.pairs), f"Checking {dataset.name}", len(dataset.pairs)))
    findings.report()
    usable = [pair for pair, result in zip(dataset.pairs, results, strict=True) if result is not None]
    table = np.stack([result for result in results if result is not None])
    return AuditedDataset(replace(dataset, pairs=usable), table, findings.lines())
