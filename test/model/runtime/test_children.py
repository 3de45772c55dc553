import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from filelock import FileLock

from informer_model import InformerError
from informer_model.runtime import cache
from informer_model.runtime.child import ChildCrashed, Children, ChildStopped
from support.commands import start

JOBS = """
import logging, os, pathlib, time
def wait(note):
    pathlib.Path(note + ".draft").write_text(str(os.getpid()))
    os.rename(note + ".draft", note)
    time.sleep(600)
def warn():
    logging.getLogger("informer_model.job").warning("mind the gap")
    return [1]
def end(signal):
    print("last words", flush=True)
    os.kill(os.getpid(), signal)
"""
PARENT = "import sys; from informer_model.runtime.child import *; Children().call('jobs:wait', {'note': sys.argv[1]})"


@pytest.fixture(autouse=True)
def jobs(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text(JOBS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_alive(note):
    try:
        return "zombie" not in Path(f"/proc/{note.read_text()}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_child_does_not_outlive_its_parent(tmp_path, ending):
    parent = start("-c", PARENT, note := tmp_path / "pid")
    assert soon(note.exists) and is_alive(note)
    parent.send_signal(ending)
    parent.communicate()
    assert soon(lambda: not is_alive(note))


def test_closing_ends_a_child_and_a_wait_for_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INFORMER_CACHE", str(tmp_path))
    children, note = Children(), tmp_path / "pid"
    with FileLock(tmp_path / "entry.lock"), ThreadPoolExecutor(2) as pool:
        calls = [
            pool.submit(children.call, "jobs:wait", {"note": str(note)}),
            pool.submit(cache.fetch, "entry", Path.touch, Path.read_text, children.check_open),
        ]
        assert soon(note.exists)
        children.close()
        assert not is_alive(note)
        for call in calls:
            with pytest.raises(InformerError, match="closed"):
                call.result(60)


def test_a_childs_result_warnings_and_end_reach_its_parent(caplog):
    assert Children().call("jobs:warn", {}) == [1] and "mind the gap" in caplog.text
    with pytest.raises(ChildCrashed, match="last words"):
        Children().call("jobs:end", {"signal": signal.SIGUSR1})
    with pytest.raises(ChildStopped, match="SIGKILL"):
        Children().call("jobs:end", {"signal": signal.SIGKILL})
