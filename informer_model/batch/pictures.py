"""Images and videos in; label files and overlays out."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from informer_model.batch.options import Options, Outcome
from informer_model.batch.pipeline import overlap
from informer_model.core.errors import InformerError
from informer_model.core.files import refuse_existing
from informer_model.core.pixels import Pixels
from informer_model.core.progress import track
from informer_model.media.drawing import Painter
from informer_model.media.images import read_rgb, write_image
from informer_model.media.video import VideoReader, VideoWriter, write_video
from informer_model.runtime.segmenter import Segmentation, Segmenter

log = logging.getLogger(__name__)
_SUFFIXES = {"labels": ".png", "confidence": ".png", "color": ".png", "overlay": ".jpg"}
DEFAULT_OUTPUTS = ("labels", "overlay")
Named = tuple[str, Pixels]


def _file(out: Path, output: str, name: str) -> Path:
    return out / output / (name + _SUFFIXES[output])


def _segment(
    frames: Iterable[Named], segmenter: Segmenter, out: Path, outputs: Sequence[str], video: VideoWriter | None = None
) -> None:
    painter = Painter(segmenter.classes)

    def save(frame: Named, result: Segmentation) -> None:
        name, image = frame
        for output in outputs:
            picture = painter.render(output, image, *result)
            if video and output == "overlay":
                video.write(picture)
            else:
                write_image(_file(out, output, name), picture)

    overlap(frames, lambda frame: segmenter(frame[1]), save)


def segment_images(
    paths: Sequence[Path], root: Path, out: Path, load: Callable[[], Segmenter], options: Options
) -> Outcome:
    outputs = options.chosen_outputs(list(_SUFFIXES), DEFAULT_OUTPUTS)
    stems = Counter(path.with_suffix("") for path in paths)
    # a.jpg and a.png would overwrite each other's labels, so those two keep their suffixes.
    names = {
        path: str((path if stems[path.with_suffix("")] > 1 else path.with_suffix("")).relative_to(root))
        for path in paths
    }
    chosen = options.share(paths[:: options.every])
    if not options.overwrite:
        for path in chosen:
            for output in outputs:
                refuse_existing(_file(out, output, names[path]))
    unreadable = []

    def frames() -> Iterator[Named]:
        for path in track(chosen, "Segmenting"):
            try:
                yield names[path], read_rgb(path)
            except InformerError as error:
                unreadable.append(error)
                if len(chosen) > 1:
                    log.warning("%s", error)

    _segment(frames(), load(), out, outputs)
    if unreadable and len(unreadable) == len(chosen):
        raise InformerError(f"{unreadable[0]} Give PNG, JPEG, BMP, TIFF or WebP files that open in a viewer.")
    log.info("Segmented %d of %d images into %s", len(chosen) - len(unreadable), len(chosen), out)
    return Outcome.PARTIAL if unreadable else Outcome.COMPLETE


def segment_video(path: Path, out: Path, load: Callable[[], Segmenter], options: Options) -> Outcome:
    outputs = options.chosen_outputs(list(_SUFFIXES), DEFAULT_OUTPUTS)
    video = VideoReader(path)
    if not options.share([path]):
        return Outcome.COMPLETE
    overlay = out / "overlay.mp4"
    if overlay.resolve() == path.resolve():
        raise InformerError(f"The overlay would replace the input {path}. Choose another --out.")
    folders = [out / output for output in outputs if output != "overlay"]
    if not options.overwrite:
        for target in [*folders, overlay]:
            refuse_existing(target)
    segmenter = load()
    for folder in folders:  # A longer video's frames would otherwise pass for this one's.
        for stale in folder.glob("[0-9]" * 6 + ".png"):
            stale.unlink()
    numbered = islice(enumerate(track(video, "Segmenting", video.frames)), 0, None, options.every)
    with ExitStack() as stack:
        writer = stack.enter_context(write_video(overlay, video.rate / options.every)) if "overlay" in outputs else None
        _segment(((f"{number:06d}", image) for number, image in numbered), segmenter, out, outputs, writer)
    if video.damage:
        log.warning("%s", video.damage)
    log.info("Segmented %s into %s", path, out)
    return Outcome.PARTIAL if video.damage else Outcome.COMPLETE
