"""The `informer` command, as a user runs it."""

import logging
import subprocess
import sys
from unittest import mock

from informer_model.cli.main import main
from informer_model.runtime.child import package_environment


def informer(*arguments):
    """In this process, which saves importing torch. Returns the exit status, or the one-line error."""
    log = logging.getLogger("informer_model")
    with mock.patch.object(sys, "argv", ["informer", *map(str, arguments)]):
        try:
            main()
        except SystemExit as exit:
            return exit.code
        finally:
            log.handlers, log.propagate = [], True
            log.setLevel(logging.NOTSET)
    raise AssertionError("the command did not exit")


def refused(*arguments):
    message = informer(*arguments)
    assert isinstance(message, str) and message.startswith("error: ") and "\n" not in message, message
    return message


def start(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    environment = package_environment() | (env or {})
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def python(*arguments, **options):
    """The exit status and all output of another Python."""
    process = start(*arguments, **options)
    output = process.communicate(timeout=600)[0]
    return process.returncode, output
