"""One job, here or on a fleet's worker."""

from __future__ import annotations

from informer_model.batch.bags import segment_bag
from informer_model.batch.jobs import FAILED, Advance, Job, Report
from informer_model.batch.pictures import segment_images
from informer_model.batch.results import DiskFull, Labeller, is_disk_full
from informer_model.batch.videos import segment_video
from informer_model.core.errors import InformerError, reason
from informer_model.runtime.backend import DeviceLost

_RUNNERS = {"bag": segment_bag, "video": segment_video, "images": segment_images}


def run_job(job: Job, labeller: Labeller, advance: Advance | None = None) -> Report:
    """Whatever is wrong with one input, the others go on. Only what would stop them too is raised."""
    try:
        return _RUNNERS[job.kind](job, labeller, advance)
    except DeviceLost:
        raise
    except InformerError as error:
        return Report(job, FAILED, str(error))
    except Exception as error:
        if is_disk_full(error):
            raise DiskFull(
                f"Cannot write more to {job.folder} ({reason(error)}). It is unfinished. "
                "Free some space and run the same command again."
            ) from None
        return Report(job, FAILED, f"Cannot segment {job.path}: {reason(error)}.")
