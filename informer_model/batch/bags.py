"""Around one bag's job: whether it is done already, and its summary."""

from __future__ import annotations

import logging
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from informer_model.batch.jobs import COMPLETE, PARTIAL, UNFINISHED, Advance, Job, Report
from informer_model.batch.one_bag import BagJob, choose_cameras
from informer_model.batch.results import (
    SUMMARY_FILE,
    Labeller,
    Summary,
    beside,
    locked,
    read_summary,
    stands,
    write_summary,
)
from informer_model.core.errors import InformerError, reason
from informer_model.media.bags.reader import Bag, open_bag
from informer_model.media.bags.search import stored_files
from informer_model.media.bags.writer import BagWriter, ros2_channel

log = logging.getLogger(__name__)


def claim_of(folder: Path) -> Path:
    """This file outlives a run that was killed before it wrote a summary, and marks the folder as ours."""
    return beside(folder, ".unfinished")


def segment_bag(job: Job, labeller: Labeller, advance: Advance | None = None) -> Report:
    folder = job.folder
    if job.path.resolve().is_relative_to(folder.resolve()):
        raise InformerError(f"The result would replace the input {job.path}. Choose another --out.")
    identity = labeller.identity_of(job)
    with locked(beside(folder, ".lock"), folder):
        summary = read_summary(folder / SUMMARY_FILE)
        if summary and "cameras" not in summary:  # That of images or a video, whose folder may hold anything.
            summary = None
        if summary and not labeller.options.overwrite and stands(summary, identity, folder) and stored_files(folder):
            log.info("%s is already %s.", folder, summary["status"])
        elif folder.exists() and not (summary or claim_of(folder).exists()):
            raise InformerError(f"{folder} exists and is no result of ours. Move it, or choose another --out.")
        else:
            summary = _segment(job, labeller, identity, advance)
            claim_of(folder).unlink()
    return Report(job, summary["status"], summary.get("problem"), summary.get("frames_out", 0))


def _kept_topics(bag: Bag, patterns: Sequence[str]) -> list[str]:
    """A fleet's bags differ, so a topic that one of them lacks is no error."""
    kept = []
    for pattern in patterns:
        names = [name for name in bag.topics if fnmatchcase(name.strip("/"), pattern.strip("/"))]
        if not names:
            log.warning(
                "%s has no topic %s to keep. It holds %s.", bag.path, pattern, ", ".join(sorted(bag.topics)[:20])
            )
        for name in names:
            try:
                if "/segmentation/" in f"/{name}":
                    raise InformerError(f"{name} would mix with this run's results.")
                ros2_channel(bag.topics[name].channel)
                kept.append(name)
            except InformerError as error:
                log.warning("%s: %s It is not kept.", bag.path, error)
    return kept


def _segment(job: Job, labeller: Labeller, identity: Summary, advance: Advance | None) -> Summary:
    options = labeller.options
    with open_bag(job.path) as bag:
        work = BagJob(
            bag,
            choose_cameras(bag, options.topics, options.parameters),
            labeller.segmenter,
            job.outputs,
            options.every,
            parameters=options.parameters,
            keep=_kept_topics(bag, options.keep_topics),
            bit_depth=options.bit_depth,
            advance=advance,
        )
        claim_of(job.folder).touch()
        if job.folder.exists():
            shutil.rmtree(job.folder)
        writer = BagWriter(job.folder)
        try:
            writer.reserve_space()
            work.run(writer)
            problem = work.shortfall()
            if not work.counts()["frames_out"]:
                raise InformerError(f"{problem} Check the recording, or choose a camera with --topic.")
        except BaseException as error:
            summary = identity | labeller.fallback() | {"status": UNFINISHED, "problem": reason(error)}
            _conclude(writer, work, summary, write_failed=isinstance(error, OSError))
            raise
        summary = identity | labeller.fallback() | {"status": PARTIAL if problem else COMPLETE, "problem": problem}
        _conclude(writer, work, summary, write_failed=False)
    if problem:
        log.warning("%s", problem)
    counts = work.counts()
    log.info(
        "%s: %d frames in, %d out, %d lost.", job.folder, *(counts[f"frames_{what}"] for what in ("in", "out", "lost"))
    )
    return summary | counts


def _conclude(writer: BagWriter, work: BagJob, summary: Summary, write_failed: bool) -> None:
    """End the bag, and then write its summary. Stop signals wait until both are done."""
    with _signals_deferred():
        try:
            if write_failed:
                work.recount(writer.salvage())
            else:
                writer.close(summary["status"])
        except OSError as error:
            summary = summary | {"status": UNFINISHED, "problem": reason(error)}
            work.recount(writer.salvage())
            raise
        finally:
            write_summary(writer.folder / SUMMARY_FILE, summary | work.counts())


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
