"""The GPU tests, the torch benchmark against transformers, and 50 training steps: in ten minutes, without a network.

It runs in the machine's own Python, which needs torch, transformers, OpenCV, SciPy, typer, TensorBoard and pytest.
If pydantic is missing there, run `--fetch-wheels` on another machine first, and take .wheels/ along.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS = ROOT / ".wheels"
SECONDS = {"tests": 170, "benchmark": 200, "training": 200}
STEPS = 50
INFORMER = ("-m", "informer_model")


def fetch_wheels(python_version: str, machine: str) -> None:
    target = ["--python-version", python_version, "--platform", f"manylinux2014_{machine}", "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--constraint", str(ROOT / "constraints.txt")]
    sys.exit(subprocess.run([*pip, *target, "--dest", str(WHEELS), "pydantic"]).returncode)


def make_importable(scratch: Path) -> None:
    """For this process and its children. Nothing is installed into the machine's Python."""
    folders = [str(ROOT), str(ROOT / "test")]
    if not importlib.util.find_spec("pydantic"):
        folders.append(str(scratch / "site"))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--find-links", str(WHEELS)]
        if not WHEELS.is_dir() or subprocess.run([*pip, "--target", folders[-1], "pydantic"]).returncode:
            version = "{}.{}".format(*sys.version_info)
            sys.exit(f"error: pydantic is missing. Bring .wheels/ from a run with --fetch-wheels {version}.")
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
    os.environ |= {"HF_HUB_OFFLINE": "1", "INFORMER_CACHE": str(scratch / "cache"), "PYTHONUNBUFFERED": "1"}


def training_arguments(scratch: Path, rehearse: bool) -> list[str]:
    """The paper's recipe on drawn shapes, from a Swin-B with random weights."""
    import transformers

    from support.models import TINY_HEAD, swin_config
    from support.scenes import write_folder_set

    changes = [f"data=folder:{write_folder_set(scratch / 'data')}", "score.data=[]", f"out={scratch / 'run'}"]
    backbone = swin_config(embed_dim=128, depths=[2, 2, 18, 2], num_heads=[4, 8, 16, 32], window_size=12)
    if rehearse:
        backbone = swin_config()
        changes += [f"architecture.{name}={value}" for name, value in TINY_HEAD.items()]
        changes += ["size=128x96", "augment.crop=96x64", "loss.points=64", "workers=0", "optimize.batch=1"]
    transformers.SwinModel(backbone).save_pretrained(scratch / "backbone")
    changes += [f"architecture.backbone.source={scratch / 'backbone'}", f"optimize.steps={STEPS}"]
    return [*INFORMER, "train", "cityscapes", *changes]


def run(name: str, arguments: Sequence[str], out: Path, rehearse: bool) -> str | None:
    """What went wrong, if anything."""
    print(f"== {name}", flush=True)
    log_file, start = out / f"{name}.log", time.monotonic()
    with log_file.open("w") as log:
        try:
            command = [sys.executable, *arguments]
            limit = None if rehearse else SECONDS[name]  # The limits are for a GPU machine.
            status = subprocess.run(command, cwd=ROOT, stdout=log, stderr=log, timeout=limit).returncode
            problem = f"exit status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = f"not done after {SECONDS[name]} s"
    print(*log_file.read_text(errors="replace").splitlines()[-20:], sep="\n")
    print(f"== {name} took {time.monotonic() - start:.0f} s", flush=True)
    return problem


def missing_rows(figures: Path, rehearse: bool) -> str | None:
    """The benchmark leaves out what fails, and torch takes the CPU if it cannot use the GPU."""
    wanted = {"transformers", "torch"} if rehearse else {"transformers", "torch", "kernel alone", "grid_sample alone"}
    device = "cpu" if rehearse else "cuda"
    measured = {row["backend"] for row in json.loads(figures.read_text()) if row["device"] == device}
    return f"no row on {device} for {', '.join(sorted(wanted - measured))}" if wanted - measured else None


def check(scratch: Path, out: Path, rehearse: bool) -> dict[str, str | None]:
    import torch

    if not rehearse and not torch.cuda.is_available():
        sys.exit("error: This torch sees no GPU. Check nvidia-smi, or pass --rehearse.")
    out.mkdir(parents=True, exist_ok=True)
    # By name, since other test files import what the machine lacks.
    files = [str(path) for path in sorted(ROOT.glob("test/**/test_*.py")) if "pytest.mark.gpu" in path.read_text()]
    tests = ["-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider", *files]
    problems = {"tests": run("tests", tests, out, rehearse)}

    figures = out / "benchmark.json"
    benchmark = [*INFORMER, "benchmark", "--backend", "torch", "--json", str(figures), "--overwrite"]
    if rehearse:
        benchmark += ["--size", "64x64", "--frames", "1", "--precision", "fp32"]
    problems["benchmark"] = run("benchmark", benchmark, out, rehearse) or missing_rows(figures, rehearse)
    problems["training"] = run("training", training_arguments(scratch, rehearse), out, rehearse)
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "out/gpu", help="for the logs, which it replaces")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU at toy sizes; the GPU tests are skipped")
    parser.add_argument("--fetch-wheels", metavar="X.Y", help="only download pydantic, for that version of Python")
    parser.add_argument("--machine", default="x86_64", help="of those wheels; a Jetson is aarch64")
    given = parser.parse_args()
    if given.fetch_wheels:
        fetch_wheels(given.fetch_wheels, given.machine)
    if given.rehearse:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        make_importable(Path(scratch))
        problems = check(Path(scratch), given.out.resolve(), given.rehearse)
    for name, problem in problems.items():
        print(f"{name}: {f'FAILED, {problem}' if problem else 'ok'}")
    print(f"The logs are in {given.out}.{' This was a rehearsal: no GPU took part.' if given.rehearse else ''}")
    sys.exit(1 if any(problems.values()) else 0)


if __name__ == "__main__":
    main()
