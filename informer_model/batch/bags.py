"""Many bags: which to do, which are done, and a summary for each."""

from __future__ import annotations

import errno
import json
import logging
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from informer_model.batch.one_bag import DEFAULT_OUTPUTS, OUTPUTS, BagJob
from informer_model.batch.options import Options, Outcome
from informer_model.core.errors import InformerError, reason
from informer_model.core.files import write_text
from informer_model.core.sizes import format_size
from informer_model.media.bags.cameras import find_cameras
from informer_model.media.bags.reader import open_bag
from informer_model.media.bags.search import stored_bytes, without_suffixes
from informer_model.media.bags.writer import BagWriter
from informer_model.runtime.segmenter import Segmenter

log = logging.getLogger(__name__)
SUMMARY_FILE = "summary.json"
UNFINISHED = "unfinished"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def segment_bags(
    paths: Sequence[Path], root: Path, out: Path, load: Callable[[], Segmenter], options: Options
) -> Outcome:
    outputs = options.chosen_outputs(OUTPUTS, DEFAULT_OUTPUTS)
    names, chosen = _output_names(paths, root), options.share(paths)
    segmenter = load() if chosen else None
    tally: Counter[str] = Counter()
    for path in chosen:
        assert segmenter is not None
        try:
            tally[_segment_once(path, out / names[path], segmenter, outputs, options).value] += 1
        except Exception as error:  # Whatever is wrong with one bag, the others go on.
            if isinstance(error, OSError) and error.errno in _DISK_FULL:
                raise InformerError(
                    f"Cannot write more to {out} ({error.strerror}). {out / names[path]} is unfinished. "
                    "Free some space and run the same command again."
                ) from None
            if len(chosen) == 1:
                raise
            log.error("%s", error if isinstance(error, InformerError) else f"{path}: {reason(error)}")
            tally["failed"] += 1
    if chosen and tally["failed"] == len(chosen):
        raise InformerError(f"None of the {len(chosen)} bags could be segmented. The lines above say why.")
    log.info(
        "Bags in %s: %s.",
        out,
        ", ".join(f"{count} {status}" for status, count in tally.items()) or "none in this shard",
    )
    return Outcome.COMPLETE if tally["complete"] == len(chosen) else Outcome.PARTIAL


def _output_names(paths: Sequence[Path], root: Path) -> dict[Path, Path]:
    """Without the suffix, since tools take a folder called *.bag for ROS 1. Namesakes keep it, as in drive_mcap."""
    bare = {path: path.with_name(without_suffixes(path.name)) for path in paths}
    uses = Counter(bare.values())
    return {
        path: (name if uses[name] == 1 else path.with_name(path.name.replace(".", "_"))).relative_to(root)
        for path, name in bare.items()
    }


def _read_summary(folder: Path) -> dict[str, Any] | None:
    try:
        summary = json.loads((folder / SUMMARY_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return summary if isinstance(summary, dict) and {"status", "model_sha256", "settings"} <= summary.keys() else None


def _segment_once(path: Path, folder: Path, segmenter: Segmenter, outputs: list[str], options: Options) -> Outcome:
    if path.resolve().is_relative_to(folder.resolve()):
        raise InformerError(f"The result would replace the input {path}. Choose another --out.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    # This file outlives a run that was killed before it wrote a summary, and marks the folder as ours.
    claim = folder.with_name(f".{folder.name}.unfinished")
    identity: dict[str, Any] = {
        "input": path.name,
        "input_bytes": stored_bytes(path),
        "model_sha256": segmenter.source.fingerprint,
        "settings": {
            "topics": sorted(options.topics),
            "outputs": outputs,
            "every": options.every,
            "size": format_size(segmenter.input_size(segmenter.source.info.size)),
        },
    }
    try:
        lock = FileLock(folder.with_name(f".{folder.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise InformerError(f"Another process is writing {folder}. Give each process its own --shard.") from None
    with lock:
        last = _read_summary(folder)
        # A partial result is redone once more of its input has been copied or repaired.
        grown = last and last["status"] == Outcome.PARTIAL.value and last.get("input_bytes") != identity["input_bytes"]
        if last and last["status"] != UNFINISHED and not (options.overwrite or grown):
            if changed := [key for key, value in identity.items() if last.get(key) != value]:
                raise InformerError(
                    f"{folder} was made with other {', '.join(changed)}. Choose another --out, or pass --overwrite."
                )
            log.info("%s is already %s.", folder, last["status"])
            return Outcome(last["status"])
        if folder.exists() and not (last or claim.exists()):
            raise InformerError(f"{folder} exists and is no result of ours. Move it, or choose another --out.")
        identity |= {"backend": segmenter.backend, "precision": segmenter.precision}
        outcome = _segment(path, folder, claim, segmenter, outputs, options, identity)
        claim.unlink()
        return outcome


def _segment(
    path: Path,
    folder: Path,
    claim: Path,
    segmenter: Segmenter,
    outputs: list[str],
    options: Options,
    identity: dict[str, Any],
) -> Outcome:
    with open_bag(path) as bag:
        job = BagJob(bag, find_cameras(bag, options.topics), segmenter, outputs, options.every)
        claim.touch()
        if folder.exists():
            shutil.rmtree(folder)
        writer = BagWriter(folder)
        status, problem = UNFINISHED, None
        try:
            writer.reserve_space()
            job.run(writer)
            problem = job.shortfall()
            if not job.counts()["frames_out"]:
                raise InformerError(f"{problem} Check the recording, or choose a camera with --topic.")
            status = (Outcome.PARTIAL if problem else Outcome.COMPLETE).value
        except BaseException as error:
            _conclude(
                writer, job, identity | {"status": UNFINISHED, "problem": reason(error)}, isinstance(error, OSError)
            )
            raise
        _conclude(writer, job, identity | {"status": status, "problem": problem}, write_failed=False)
    if problem:
        log.warning("%s", problem)
    counts = (job.counts()[f"frames_{what}"] for what in ("in", "out", "lost"))
    log.info("%s: %d frames in, %d out, %d lost.", folder, *counts)
    return Outcome(status)


def _conclude(writer: BagWriter, job: BagJob, summary: dict[str, Any], write_failed: bool) -> None:
    """End the bag, and then write its summary. Stop signals wait until both are done."""
    with _signals_deferred():
        try:
            if write_failed:
                job.recount(writer.salvage())
            else:
                writer.close(summary["status"])
        except OSError as error:
            summary = summary | {"status": UNFINISHED, "problem": reason(error)}
            job.recount(writer.salvage())
            raise
        finally:
            write_text(writer.folder / SUMMARY_FILE, json.dumps(summary | job.counts(), indent=1) + "\n")


@contextmanager
def _signals_deferred() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    usual = {
        stop: signal.signal(stop, lambda number, _: caught.append(number)) for stop in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for stop, handler in usual.items():
            signal.signal(stop, handler)
    if caught:
        signal.raise_signal(caught[0])
