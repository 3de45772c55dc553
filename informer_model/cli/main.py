"""The `informer` command. Commands import what they need when called, so that a vehicle needs no torch."""

from __future__ import annotations

import sys

import typer

from informer_model.cli import deployment, evaluation, inference, own_data, training
from informer_model.core.reporting import log_to_stderr, one_line_errors

app = typer.Typer(
    help="Segment driving scenes with INFormer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inference.segment)
app.command()(own_data.select)
app.command()(evaluation.evaluate)
app.command()(training.train)
app.command()(training.import_model)
app.command()(training.ablation)
app.command()(deployment.export)
app.command()(deployment.build_engine)
app.command()(deployment.benchmark)
app.command(hidden=True)(deployment.measure)


def main() -> None:
    log_to_stderr()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with one_line_errors():
        app(prog_name="informer")
