"""Commands that prepare a model for a machine, and measure it there."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from informer_model.cli.settings import Model, Overwrite, Precision, Size
from informer_model.core.errors import InformerError
from informer_model.core.files import atomic, refuse_existing, write_text
from informer_model.core.sizes import format_size, parse_size
from informer_model.runtime.backend import check_setting, has_gpu
from informer_model.runtime.source import ModelSource

_CHECKED_FRAMES = 6


def export(
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    plugin: Annotated[bool, Option("--plugin", help="Use our TensorRT plugin instead of standard operators.")] = False,
    model: Model = "starter",
    precision: Annotated[str, Option(help="fp32, or half for FP16. auto is fp32.")] = "auto",
    size: Size = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one ONNX file that holds every weight and the classes, and that loads as a model."""
    check_setting("precision", precision)
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InformerError(f"--out {out} must be a file whose name ends in .onnx.")
    if not overwrite:
        refuse_existing(out)
    source = ModelSource(model)
    if source.exported:
        raise InformerError(f"{model} is already exported. Give the model folder that it came from.")
    input_size = source.input_size(source.info.size, parse_size(size))
    from informer_model.runtime import export as exporting

    exporting.export(source, input_size, out, precision == "half", plugin)
    print(f"Wrote {out}, for an input of {format_size(input_size)}")


def build_engine(
    model: Model = "starter",
    precision: Precision = "auto",
    size: Size = None,
    frames: Annotated[Path | None, Option(help="A video to check the engine on, instead of the drawn drive.")] = None,
    out: Annotated[Path | None, Option(hidden=True)] = None,  # for the back end, which holds the cache's lock
) -> None:
    """Build a TensorRT engine for this GPU, check its labels, and keep it in the cache."""
    from informer_model.media import street
    from informer_model.media.video import VideoReader
    from informer_model.runtime import cache

    check_setting("precision", precision)
    source = ModelSource(model)
    input_size = source.input_size(source.info.size, parse_size(size))
    if not has_gpu():
        raise InformerError(
            "An engine is built on the NVIDIA GPU that will run it, and there is none. Check nvidia-smi."
        )
    try:
        from informer_model.runtime.tensorrt.backend import TensorRTBackend, load_engine
    except ImportError as error:
        raise InformerError(
            f"Building an engine needs TensorRT and pycuda ({error}). Install the extra `tensorrt`."
        ) from None
    backend = TensorRTBackend(source, precision)
    video = VideoReader(frames) if frames else None
    stride = max(1, ((video.frames or 0) if video else street.FRAMES) // _CHECKED_FRAMES)
    samples = list(islice(video or street.drive(), 0, stride * _CHECKED_FRAMES, stride))
    if out:
        refuse_existing(out, "Choose another --out")
        with atomic(out) as draft:
            backend.build(input_size, samples, draft)
        return
    name = backend.engine_name(input_size)
    cached = (cache.folder() / name).exists()
    engine = cache.fetch(name, lambda path: backend.build(input_size, samples, path), load_engine)
    if cached and frames:
        try:
            backend.check(engine, input_size, samples)
        except InformerError:
            (cache.folder() / name).unlink()
            raise
    print(f"The engine is {cache.folder() / name}")


def benchmark(
    model: Annotated[str | None, Option(help="By default a Swin-T Mask2Former, against transformers.")] = None,
    backend: Annotated[str, Option(help="One back end. auto measures each that is present.")] = "auto",
    precision: Annotated[str, Option(help="fp32 or half. auto measures both.")] = "auto",
    size: Size = None,
    frames: Annotated[int, Option(min=1, help="Timed frames for each row.")] = 20,
    json_file: Annotated[Path | None, Option("--json", help="Write the figures here too.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure latency and peak memory, from frame in to labels out."""
    from informer_model.benchmark import models

    check_setting("backend", backend)
    check_setting("precision", precision)
    if json_file and not overwrite:
        refuse_existing(json_file, "Choose another name, or pass --overwrite")
    rows = models.compare(model, backend, precision, parse_size(size), frames)
    print(models.table(rows))
    if json_file:
        write_text(json_file, json.dumps(rows, indent=1) + "\n")


def measure(model: str, subject: str, precision: str, size: str, frames: int) -> None:
    """One row of the benchmark, in a process of its own so that its peak memory is its own."""
    from informer_model.benchmark import subjects

    print(json.dumps(subjects.measure(model, subject, precision, size, frames)))
