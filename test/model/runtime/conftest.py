import json
import pkgutil
from functools import cache

import pytest

from informer_model.runtime.child import Children
from support.commands import informer
from support.needs import ROOT


@pytest.fixture
def jobs_here(monkeypatch):
    """Jobs run in this process, which has imported torch already. The list has their names."""
    done = []

    def call(children, function, arguments):
        done.append(function)
        return pkgutil.resolve_name(function)(**json.loads(json.dumps(arguments)))

    monkeypatch.setattr(Children, "call", call)
    return done


@pytest.fixture(scope="session")
def export_with(tmp_path_factory):
    """The released toy model, exported once for each set of flags."""

    @cache
    def export(*flags):
        path = tmp_path_factory.mktemp("export") / "model.onnx"
        assert informer("export", "--model", ROOT / "test/released/files/model", "--out", path, *flags) == 0
        return path

    return export
