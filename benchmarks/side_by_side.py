"""One table with a column of scores for each model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from informer_model.core.tables import markdown_table
from informer_model.runtime.segmenter import Segmenter


def side_by_side(models: Sequence[str], scores: Callable[[Segmenter], Iterable[tuple[str, float]]]) -> str:
    columns = [dict(scores(Segmenter.load(model))) for model in models]
    rows = [[title, *(f"{column[title]:.1f}" for column in columns)] for title in columns[0]]
    return markdown_table([["", *models], *rows])
