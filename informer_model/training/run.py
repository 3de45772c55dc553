"""A whole run: check the data, train, score, and leave a model folder."""

from __future__ import annotations

import datetime
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout
from torch import distributed as dist

from informer_model.core.classes import OBSTACLE
from informer_model.core.errors import InformerError
from informer_model.core.files import atomic, refuse_existing, write_text
from informer_model.core.lineage import data_part
from informer_model.core.model_info import ModelInfo, read_info
from informer_model.data.audit import AuditedDataset, audit
from informer_model.data.cutouts import open_cutouts
from informer_model.data.datasets import Dataset, open_dataset
from informer_model.data.holdout import hold_out
from informer_model.data.mixture import Mixture
from informer_model.evaluation.evaluate import can_score
from informer_model.network.informer import INFormer
from informer_model.network.storage import save_model
from informer_model.runtime.segmenter import Segmenter
from informer_model.runtime.source import ModelSource
from informer_model.training import card, instances
from informer_model.training.board import SamplePictures, TensorBoardLog
from informer_model.training.config import TrainConfig, load_config
from informer_model.training.graft import graft_head
from informer_model.training.instance_scores import score_instances
from informer_model.training.loop import FEATURE_FOLDER, Task, class_task, fit, rank_and_world
from informer_model.training.resume import CHECKPOINT_FILE, obstacles, on_its_first_backbone
from informer_model.training.start import choose_classes, parent_info, start_instance_head, start_network
from informer_model.training.teacher import Teacher

log = logging.getLogger(__name__)
CONFIG_FILE = "config.yaml"
MODEL_FOLDER = "model"


def train(config: TrainConfig) -> Path | None:
    """Run or resume. Returns the model folder, or None in all but the first process of a distributed run."""
    folder = config.out / MODEL_FOLDER
    with ExitStack() as locks:
        with _processes() as device:
            rank, _ = rank_and_world()
            _check_resumable(config)
            datasets, targets = _open_data(config)
            trained = folder.is_dir()
            if trained and (read_info(folder).scores or not targets or config.instance_crops):
                refuse_existing(folder, "That run has finished: choose another `out`")
            if not trained:
                _make_model(on_its_first_backbone(config), datasets, device, locks)
        if rank:
            return None
        if config.instance_crops:  # The labels are those of `init`, and so are the scores and the calibration.
            _report_instances(folder, targets, config)
            return folder
        if trained:
            log.info("The training has ended, but its model was never scored. Scoring it now.")
            locks.enter_context(_sole_writer(config.out))
        start = config.init if config.score.start else None
        card.finish(folder, read_info(folder), config.seed, targets, config.score, start)
    return folder


def _open_data(config: TrainConfig) -> tuple[list[Dataset], list[Dataset]]:
    """The sets to train on, and those to score."""
    datasets = [open_dataset(name, config.data_root, training=True) for name in config.data]
    if absent := set(config.holdout_cities).difference(*(item.cities.values() for item in datasets)):
        raise InformerError(f"holdout_cities: no frame of the data is from {', '.join(sorted(absent))}.")
    splits = [hold_out(item, config.holdout, config.holdout_cities) for item in datasets]
    targets = [held_out for _, held_out in splits if held_out and can_score(held_out, config.score.groups)]
    for name in config.score.data:
        try:
            targets.append(open_dataset(name, config.data_root))
        except InformerError as error:
            log.warning("Will not be scored: %s", error)
    return [kept for kept, _ in splits], targets


def _make_model(config: TrainConfig, datasets: Sequence[Dataset], device: torch.device, locks: ExitStack) -> None:
    """Everything that can be checked quickly is, before the first file is written."""
    rank, world = rank_and_world()
    if config.optimize.batch % (world * config.optimize.accumulate):
        raise InformerError(
            f"optimize.batch ({config.optimize.batch}) must be a multiple of the {world} processes "
            f"times optimize.accumulate ({config.optimize.accumulate})."
        )
    run = _train_instances if config.instance_crops else _train_classes
    network, info = run(config, datasets, device, locks)
    if rank == 0:
        with atomic(config.out / MODEL_FOLDER) as draft:
            save_model(draft, network.cpu(), info, getattr(torch, config.store))
            write_text(draft / CONFIG_FILE, _as_yaml(_publishable(config), {"out", "data_root"}))
            card.describe(draft, info, config.seed)
        if config.instance_crops or config.optimize.cached_steps:
            shutil.rmtree(config.out / FEATURE_FOLDER, ignore_errors=True)


def _claim_folder(config: TrainConfig, locks: ExitStack, problems: Sequence[str] = ()) -> None:
    rank, world = rank_and_world()
    if rank == 0:
        locks.enter_context(_sole_writer(config.out))
        write_text(config.out / CONFIG_FILE, _as_yaml(config))
        if problems:
            write_text(config.out / "data_problems.txt", "\n".join(problems) + "\n")
    if world > 1:
        dist.barrier()  # No other process may write to `out` before it is marked as a run.


def _train_instances(
    config: TrainConfig, datasets: Sequence[Dataset], device: torch.device, locks: ExitStack
) -> tuple[INFormer, ModelInfo]:
    torch.manual_seed(config.seed)
    network, info = start_instance_head(config, datasets)
    store = instances.FeatureStore(datasets, config, ModelSource(str(config.init)).fingerprint)
    store.crop(0)  # Data without instances are refused before anything is written.
    _claim_folder(config, locks)
    store.fill(network.to(device))
    if dist.is_initialized():
        dist.barrier()
    steps = config.optimize.total_steps(config.instance_crops)
    _fit(instances.instance_task(network, store), config, steps)
    return network, info


def _report_instances(folder: Path, targets: Sequence[Dataset], config: TrainConfig) -> None:
    segmenter = Segmenter.load(folder, config.score.backend, config.score.size, config.score.precision)
    for dataset in targets:
        log.info("%s:\n%s", dataset.title, score_instances(segmenter, dataset))


def _train_classes(
    config: TrainConfig, datasets: Sequence[Dataset], device: torch.device, locks: ExitStack
) -> tuple[INFormer, ModelInfo]:
    labelled = [audit(dataset) for dataset in datasets]
    classes = choose_classes(config, labelled)
    teacher = Teacher(config, classes) if config.unlabelled else None
    torch.manual_seed(config.seed)
    network, info = start_network(config, classes, datasets)
    cutouts = [open_cutouts(name, config.data_root) for name in config.hazards.cutouts]
    other_parts = [data_part(item.title, origin=item.origin) for item in cutouts]
    other_parts += teacher.lineage() if teacher else []
    info = card.with_lineage(info, parent_info(config), datasets, other_parts)

    _claim_folder(config, locks, [line for item in labelled for line in item.problems])
    taught = [audit(dataset) for dataset in teacher.datasets()] if teacher else []
    weights = _weights(config, labelled, taught)
    mixture = Mixture(
        [*labelled, *taught], weights, classes, config.size, config.augment, len(taught), config.hazards, cutouts
    )
    _check_taught(mixture, info, config.hazards.obstacle > 0)

    frames, (_, world) = sum(len(item.dataset.pairs) for item in mixture.sets), rank_and_world()
    steps = config.optimize.total_steps(frames)
    log.info("%d frames, %d classes, %d steps on %d x %s.", frames, len(info.classes), steps, world, device.type)
    if config.head_from and not (config.out / CHECKPOINT_FILE).exists():
        graft_head(network, info, mixture, config)
    pictures = SamplePictures(info.network_classes, mixture.membership, steps)
    _fit(class_task(network.to(device), mixture, config, steps), config, steps, pictures)
    network.backbone.scale_updates(config.update_scale)
    return network, info


def _fit(task: Task, config: TrainConfig, steps: int, pictures: SamplePictures | None = None) -> None:
    if rank_and_world()[0]:
        fit(task, config, steps, config.out / CHECKPOINT_FILE, lambda *_: None)
        return
    board = TensorBoardLog(config.out / "tensorboard", pictures)
    with board.writer:
        fit(task, config, steps, config.out / CHECKPOINT_FILE, board.observe)


def _weights(config: TrainConfig, labelled: Sequence[AuditedDataset], taught: Sequence[AuditedDataset]) -> list[float]:
    """How often each set is drawn."""
    weights = list(config.mix or [len(item.dataset.pairs) for item in labelled])
    sizes = [len(item.dataset.pairs) for item in taught]
    share = config.teaching.share
    total = sum(weights) * share / (1 - share) if labelled else 1
    return [*weights, *(total * size / sum(sizes) for size in sizes)]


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
        for leftover in out.glob(f".*-{CHECKPOINT_FILE}"):  # of a run that was killed while saving
            leftover.unlink()
        yield


def _check_resumable(config: TrainConfig) -> None:
    stored = config.out / CONFIG_FILE
    if not stored.is_file():
        if config.out.is_file() or any(config.out.glob("[!.]*")):
            refuse_existing(config.out, "It is no run to resume: choose another `out`")
        return
    finished = (config.out / MODEL_FOLDER).exists()
    if not finished and not (config.out / CHECKPOINT_FILE).exists():
        return  # There is nothing to lose.
    if changed := obstacles(load_config(str(stored)), config):
        if finished:
            refuse_existing(config.out / MODEL_FOLDER, "That run has finished: choose another `out`")
        raise InformerError(
            f"{config.out} holds a run with other settings ({', '.join(changed)}). "
            f"Resume it with `informer train {stored}`, or choose another `out`."
        )


def _check_taught(mixture: Mixture, info: ModelInfo, drawn_obstacles: bool) -> None:
    labelled = {item.name: taught for item, taught in zip(info.classes, mixture.taught, strict=False)}
    if drawn_obstacles:
        del labelled[OBSTACLE.name]
    untaught = [name for name, taught in labelled.items() if not taught]
    if len(labelled) - len(untaught) < 2:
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

    changes: dict[str, Any] = {
        "data": list(map(bare, config.data)),
        "unlabelled": list(map(bare, config.unlabelled)),
        "score": config.score.model_copy(update={"data": list(map(bare, config.score.data))}),
        "hazards": config.hazards.model_copy(update={"cutouts": list(map(bare, config.hazards.cutouts))}),
        "teaching": config.teaching.model_copy(update={"cache": None, "params": None}),
    }
    for setting in ("init", "head_from", "teacher"):
        if model := getattr(config, setting):
            changes[setting] = bare(model)
    return config.model_copy(update=changes)


def _as_yaml(config: TrainConfig, without: set[str] | None = None) -> str:
    settings: dict[str, Any] = config.model_dump(mode="json", exclude=without)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
