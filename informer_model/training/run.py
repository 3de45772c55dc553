"""A whole run: check the data, train, score, and leave a model folder."""

from __future__ import annotations

import datetime
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from torch import distributed as dist

from informer_model.core.errors import InformerError
from informer_model.core.files import atomic, refuse_existing, write_text
from informer_model.core.model_info import ModelInfo
from informer_model.data.audit import audit
from informer_model.data.datasets import Dataset, open_dataset
from informer_model.data.mixture import Mixture
from informer_model.network.storage import save_model
from informer_model.training.board import Board
from informer_model.training.card import describe, score
from informer_model.training.config import TrainConfig, load_config
from informer_model.training.loop import fit, rank_and_world
from informer_model.training.start import start_network

log = logging.getLogger(__name__)
CONFIG_FILE = "config.yaml"
# These do not change the checkpoint, so they may differ when a run resumes.
_FREE_SETTINGS = {"out", "data_root", "workers", "save_every", "score", "update_scale", "store", "licence"}


def train(config: TrainConfig) -> Path | None:
    """Run or resume. Returns the model folder, or None in all but the first process of a distributed run."""
    with _processes() as device:
        rank, world = rank_and_world()
        if config.optimize.batch % (world * config.optimize.accumulate):
            raise InformerError(
                f"optimize.batch ({config.optimize.batch}) must be a multiple of the {world} processes "
                f"times optimize.accumulate ({config.optimize.accumulate})."
            )
        _check_resumable(config)
        opened = [open_dataset(name, config.data_root, training=True) for name in config.data]
        datasets, held_out = zip(*(_hold_out(dataset, config.holdout) for dataset in opened), strict=True)
        targets = [*filter(None, held_out), *_present_targets(config)]
        torch.manual_seed(config.seed)
        network, info = start_network(config, datasets)
        audits = [audit(dataset) for dataset in datasets]
        mixture = Mixture(audits, config.mix, info.classes, config.size, config.augment)
        _check_taught(mixture, info)
        frames = sum(len(item.dataset.pairs) for item in audits)
        steps = config.optimize.total_steps(frames)
        log.info("%d frames, %d classes, %d steps on %d x %s.", frames, len(info.classes), steps, world, device.type)

        checkpoint = config.out / "checkpoint.safetensors"
        if rank:
            fit(network.to(device), mixture, config, steps, checkpoint, lambda *_: None)
            return None
        with _sole_writer(config.out):
            write_text(config.out / CONFIG_FILE, _as_yaml(config))
            if problems := [line for item in audits for line in item.problems]:
                write_text(config.out / "data_problems.txt", "\n".join(problems) + "\n")
            board = Board(config.out / "tensorboard", info.classes, mixture.membership, steps)
            with board.writer:
                fit(network.to(device), mixture, config, steps, checkpoint, board.observe)
    folder = config.out / "model"
    with atomic(folder) as draft:
        save_model(draft, network.cpu(), info, getattr(torch, config.store))
        write_text(draft / CONFIG_FILE, _as_yaml(_publishable(config), {"out", "data_root"}))
        describe(draft, info, config.seed)
    if targets:
        describe(folder, info.model_copy(update={"scores": score(folder, targets, config.score)}), config.seed)
    return folder


@contextmanager
def _processes() -> Iterator[torch.device]:
    """Join the other processes if torchrun started this one."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        if device.index >= torch.cuda.device_count():
            raise InformerError(f"There are {torch.cuda.device_count()} GPUs here. Lower torchrun's --nproc-per-node.")
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield device
        return
    # Processes finish checking a large data set minutes apart.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=datetime.timedelta(hours=1))
    if dist.get_rank():
        logging.getLogger("informer_model").setLevel(logging.ERROR)
    yield device
    dist.destroy_process_group()  # Not after an error: it would wait for processes that wait for this one.


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise InformerError(f"Another run is writing to {out}. Wait for it, or choose another `out`.") from None
    with lock:
        for leftover in out.glob(".*-checkpoint.safetensors"):  # of a run that was killed while saving
            leftover.unlink()
        yield


def _check_resumable(config: TrainConfig) -> None:
    if not (config.out / CONFIG_FILE).is_file():
        if config.out.is_file() or any(config.out.glob("[!.]*")):
            refuse_existing(config.out, "It is no run to resume: choose another `out`")
        return
    refuse_existing(config.out / "model", "That run has finished: choose another `out`")
    before, now = (
        item.model_dump(exclude=_FREE_SETTINGS) for item in (load_config(str(config.out / CONFIG_FILE)), config)
    )
    for settings in (before, now):
        del settings["optimize"]["checkpointing"], settings["optimize"]["accumulate"]  # cures for a full GPU
    changed = [name for name in now if now[name] != before[name]]
    if changed and (config.out / "checkpoint.safetensors").exists():
        raise InformerError(
            f"{config.out} holds a run with other settings ({', '.join(changed)}). "
            f"Resume it with `informer train {config.out / CONFIG_FILE}`, or choose another `out`."
        )


def _check_taught(mixture: Mixture, info: ModelInfo) -> None:
    untaught = [item.name for item, taught in zip(info.classes, mixture.taught, strict=True) if not taught]
    if len(info.classes) - len(untaught) < 2:
        raise InformerError(
            f"No training pixel is {', '.join(untaught)}, so there is nothing to tell apart. Check the masks' values: "
            "255 means unlabelled, unless the class list gives a class the colour 255 255 255."
        )
    if untaught:
        log.warning("No training pixel is %s.", ", ".join(untaught))


def _publishable(config: TrainConfig) -> TrainConfig:
    """Without this machine's folders, since the model may be published."""

    def bare(name: str) -> str:
        return re.sub(r"(?<![^:])[/~.][^:]*/(?=[^/:])", "", name)

    scoring = config.score.model_copy(update={"data": list(map(bare, config.score.data))})
    paths = {"data": list(map(bare, config.data)), "init": config.init and bare(config.init), "score": scoring}
    return config.model_copy(update=paths)


def _hold_out(dataset: Dataset, share: float) -> tuple[Dataset, Dataset | None]:
    # A block at the end, because neighbouring frames of a drive look alike.
    kept = len(dataset.pairs) - round(share * len(dataset.pairs))
    if kept == len(dataset.pairs):
        return dataset, None
    held = replace(dataset, name=f"{dataset.name} (held out)", pairs=dataset.pairs[kept:], unpaired=[], held_out=True)
    return replace(dataset, pairs=dataset.pairs[:kept]), held


def _present_targets(config: TrainConfig) -> Sequence[Dataset]:
    present = []
    for name in config.score.data:
        try:
            present.append(open_dataset(name, config.data_root))
        except InformerError as error:
            log.warning("Will not be scored: %s", error)
    return present


def _as_yaml(config: TrainConfig, without: set[str] | None = None) -> str:
    settings: dict[str, Any] = config.model_dump(mode="json", exclude=without)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
