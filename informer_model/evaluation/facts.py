"""A model's record in words, for its card and for `informer info`."""

from __future__ import annotations

from collections.abc import Sequence

from informer_model.core.errors import InformerError, reason
from informer_model.core.lineage import Part, non_commercial, public_name, verdict
from informer_model.core.model_info import UNSPECIFIED, ModelInfo
from informer_model.core.sizes import format_size
from informer_model.core.tables import markdown_table, plain_text
from informer_model.evaluation.tables import score_table


def fact_sheet(info: ModelInfo, more_facts: Sequence[tuple[str, str]]) -> str:
    """Describe a model in Markdown. The caller adds the title."""
    parts = info.parts()
    calibration = f"calibrated on {'; '.join(info.calibration.fitted_on)}" if info.calibration else "not calibrated"
    facts = [
        ("Property", "Value"),
        ("Backbone", public_name(info.architecture.backbone.source)),
        ("Input size", format_size(info.size)),
        ("Confidence", calibration),
        *more_facts,
    ]
    if info.licence not in (UNSPECIFIED, verdict(parts)):
        facts.append(("Licence, as stated", info.licence))
    lineage = [("Part", "Name", "Terms", "Non-commercial", "Note"), *map(_lineage_row, parts)]
    classes = [("Id", "Class", "RGB"), *((str(item.id), item.name, str(item.color)) for item in info.classes)]
    sections = [markdown_table(facts), "## Classes", markdown_table(classes)]
    if info.scores:
        try:
            sections += ["## Scores", score_table(info.scores)]
        except (AttributeError, LookupError, TypeError, ValueError) as error:  # Stored scores are not validated.
            raise InformerError(f"The model's scores are damaged ({reason(error)}). Copy the model again.") from None
    sections += ["## Lineage", markdown_table(lineage), plain_text(verdict(parts))]
    return "\n\n".join(sections) + "\n"


def facts_as_json(info: ModelInfo) -> dict[str, object]:
    parts = info.parts()
    return info.model_dump(mode="json", include={"classes", "architecture", "calibration", "licence", "scores"}) | {
        "size": format_size(info.size),
        "lineage": [part.model_dump() for part in parts],
        "non_commercial": non_commercial(parts),
        "terms": verdict(parts),
    }


def _lineage_row(part: Part) -> tuple[str, ...]:
    notes = [f"from {part.origin}"] if part.origin else []
    if part.labelled_by:
        notes.append(f"model-labelled by {part.labelled_by}")
    if part.through:
        notes.append(f"through the teacher {part.through}")
    answer = {True: "yes", False: "no", None: "unknown"}[part.non_commercial]
    return part.role, part.name, part.terms, answer, ", ".join(notes)
