"""A network of its own for Ray, which by default listens everywhere and asks the internet."""

import shutil
import subprocess
import sys

from informer_model.runtime.child import package_environment
from support.needs import need, need_module

# The processes get a namespace too, so that none outlives a test.
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && "$@"', "sh"]


def on_loopback_alone(*arguments, env=None):
    """The exit status and all output of another Python, in a network namespace that has nothing but loopback."""
    need_module("ray")
    possible = shutil.which("unshare") and shutil.which("ip")
    need(possible and not subprocess.run([*_UNSHARE, *_WITH_LOOPBACK, "true"]).returncode, "network namespaces")
    done = subprocess.run(
        [*_UNSHARE, *_WITH_LOOPBACK, sys.executable, *map(str, arguments)],
        env=package_environment() | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    return done.returncode, done.stdout
