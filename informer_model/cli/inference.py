"""Commands that run a model."""

import json
import logging
import re
import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from informer_model.cli.settings import Backend, Model, Overwrite, Precision, Size
from informer_model.core.errors import InformerError
from informer_model.core.files import refuse_existing, write_text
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


def evaluate(
    data: Annotated[list[str], Option(help="A labelled set; more may follow.", metavar="KIND:PATH[:SPLIT]")],
    more: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    groups: Annotated[bool, Option("--groups", help="Score the 11 groups that all sets can tell apart.")] = False,
    json_file: Annotated[Path | None, Option("--json", help="Write the scores here too.")] = None,
    worst: Annotated[int, Option(min=1, help="How many frames of each set --pictures saves.")] = 8,
    pictures: Annotated[Path | None, Option(help="Save the worst frames in this folder.")] = None,
    model: Model = "starter",
    backend: Backend = "auto",
    precision: Precision = "auto",
    size: Size = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a model on labelled data sets."""
    from informer_model.data.datasets import open_dataset
    from informer_model.evaluation import evaluate as evaluation

    datasets = [open_dataset(name) for name in (*data, *(more or ()))]
    if json_file and json_file.is_dir():
        raise InformerError(f"--json {json_file} is a folder. Give a file name.")
    for target in filter(None, () if overwrite else (json_file, pictures)):
        refuse_existing(target, "Choose another name, or pass --overwrite")
    segmenter = Segmenter.load(model, backend, size, precision)
    scores = []
    for number, dataset in enumerate(datasets, 1):
        folder = pictures and pictures / re.sub(r"\W+", "_", f"{number} {dataset.title}")
        try:
            scores.append(evaluation.evaluate(segmenter, dataset, groups, worst, folder))
        except InformerError as error:  # Hours of other sets' scores may be at stake.
            if not scores and dataset is datasets[-1]:
                raise
            logging.getLogger(__name__).error("%s", error)
    print(evaluation.score_table(scores))
    if json_file:
        write_text(json_file, json.dumps(scores, indent=1) + "\n")
    if len(scores) < len(datasets):
        raise Exit(PARTIAL)
