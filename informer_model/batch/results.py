"""What every kind of result has: a summary that says what made it, and a lock."""

from __future__ import annotations

import errno
import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from informer_model.batch.jobs import PARTIAL, UNFINISHED, Job
from informer_model.batch.options import Options
from informer_model.core.errors import InformerError
from informer_model.core.files import fitting_name, sha256, write_text
from informer_model.core.sizes import format_size
from informer_model.media.bags.search import stored_bytes, stored_files
from informer_model.perception.parameters import Parameters
from informer_model.runtime.segmenter import Segmenter

SUMMARY_FILE = "summary.json"
Summary = dict[str, Any]
_SAMPLE_BYTES = 1 << 18
_MODEL_PARAMETERS = {"model", "backend", "precision", "size"}  # These count by what was loaded.
_LIVE_PARAMETERS = {"autostart", "reliability"}


class DiskFull(InformerError):
    """No other input would fare better."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Labeller:
    """A loaded model with the run's options: all that decides the labels, apart from the input."""

    def __init__(self, segmenter: Segmenter, options: Options) -> None:
        self.segmenter, self.options = segmenter, options
        optional = {"bit_depth": options.bit_depth, "parameters": _parameter_record(options.parameters)}
        self.identity: Summary = {
            "model_sha256": segmenter.source.fingerprint,
            "settings": {
                "size": format_size(segmenter.input_size(segmenter.source.info.size)),
                # Only where they are set, so that results from before they existed still match.
                **{name: value for name, value in optional.items() if value is not None},
            },
            "backend": segmenter.backend,
            "precision": segmenter.precision,
        }

    def identity_of(self, job: Job) -> Summary:
        options = self.options
        settings: Summary = {"outputs": list(job.outputs), "every": options.every}
        if job.kind == "bag":
            settings["topics"] = sorted(options.topics)
            if options.keep_topics:
                settings["keep_topics"] = sorted(options.keep_topics)
        source: Summary = {"input": job.path.name}
        if job.kind != "images":
            source |= {"input_bytes": stored_bytes(job.path), "input_sample": _sample(job.path)}
        return source | self.identity | {"settings": settings | self.identity["settings"]}

    def fallback(self) -> Summary:
        """For a summary: the back end that took over after loading, if one did."""
        now = {"backend": self.segmenter.backend, "precision": self.segmenter.precision}
        return {} if now.items() <= self.identity.items() else {"fell_back_to": now}


def _parameter_record(parameters: Parameters) -> Summary | None:
    if parameters.path is None:
        return None
    settings = parameters.settings
    record = settings.model_dump(mode="json", exclude_defaults=True, exclude=_MODEL_PARAMETERS | _LIVE_PARAMETERS)
    if "image_topics" in settings.model_fields_set:  # Even the default narrows a bag's cameras, once it is stated.
        record["image_topics"] = settings.image_topics
    for name, camera in settings.cameras.items():
        if camera.mask and (mask := Path(camera.mask).expanduser()).is_file():
            record["cameras"][name]["mask"] = sha256(mask)
    return record | ({"namespace": parameters.namespace} if parameters.namespace else {})


def _sample(path: Path) -> str:
    """A hash of each file's start and end. Dashcams and SQLite give many different logs the same name and size."""
    digest = hashlib.sha256()
    for part in stored_files(path):
        with part.open("rb") as file:
            digest.update(file.read(_SAMPLE_BYTES))
            file.seek(max(part.stat().st_size - _SAMPLE_BYTES, 0))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def read_summary(path: Path, keys: Collection[str] = ("status", "model_sha256", "settings")) -> Summary | None:
    """None unless it is one of ours."""
    try:
        summary = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return summary if isinstance(summary, dict) and set(keys) <= summary.keys() else None


def write_summary(path: Path, summary: Summary) -> None:
    write_text(path, json.dumps(summary, indent=1) + "\n")


def changes(last: Summary, identity: Summary) -> list[str]:
    """The names of what differs. What an earlier release did not record counts as the same."""
    if last.get("fell_back_to") and last["fell_back_to"].items() <= identity.items():
        last = last | last["fell_back_to"]
    found = [key for key, value in identity.items() if key != "settings" and last.get(key, value) != value]
    before, now = last["settings"], identity["settings"]
    return found + sorted(name for name in before.keys() | now.keys() if before.get(name) != now.get(name))


def stands(last: Summary, identity: Summary, folder: Path) -> bool:
    """Whether an earlier result is finished. A finished one that was made otherwise is an error."""
    changed = changes(last, identity)
    # A partial result is redone once more of its input has been copied or repaired.
    repaired = last["status"] == PARTIAL and {"input_bytes", "input_sample"} & set(changed) and "input" not in changed
    if last["status"] == UNFINISHED or repaired:
        return False
    if changed:
        raise InformerError(
            f"{folder} was made with other settings or input ({', '.join(changed)}). "
            "Choose another --out, or pass --overwrite."
        )
    return True


def beside(folder: Path, suffix: str) -> Path:
    """A hidden file that belongs to a result, and outlives its folder."""
    return folder.with_name(fitting_name(".", folder.name, suffix))


@contextmanager
def locked(lock_file: Path, folder: Path) -> Iterator[None]:
    """The lock ends with its process, however that ends."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise InformerError(f"Another process is writing {folder}. Give each process its own --shard.") from None
    with lock:
        yield
