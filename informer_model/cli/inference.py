"""Commands that run a model."""

import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from informer_model.cli.settings import Backend, Model, Overwrite, Precision, Size
from informer_model.core.reporting import PARTIAL
from informer_model.runtime.segmenter import Segmenter


def segment(
    input: Annotated[Path, Argument(help="An image, a video, a bag, or a folder of images or of bags.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    topic: Annotated[list[str] | None, Option(help="A bag's camera topic; repeat it for more. By default all.")] = None,
    outputs: Annotated[str | None, Option(help="What to write, such as labels,confidence.")] = None,
    every: Annotated[int, Option(min=1, help="Take every N-th frame.", metavar="N")] = 1,
    shard: Annotated[str, Option(help="Take share I of a folder, from 0 to N - 1.", metavar="I/N")] = "0/1",
    model: Model = "starter",
    backend: Backend = "auto",
    precision: Precision = "auto",
    size: Size = None,
    overwrite: Overwrite = False,
) -> None:
    """Label every frame. The exit status is 0 if all was done, and 3 if only part of the input was readable."""
    from informer_model.batch import inputs
    from informer_model.batch.options import Options, Outcome

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop closes files as Ctrl-C does.
    options = Options(topic or (), outputs, every, shard, overwrite)
    if inputs.segment(input, out, lambda: Segmenter.load(model, backend, size, precision), options) is Outcome.PARTIAL:
        raise Exit(PARTIAL)
