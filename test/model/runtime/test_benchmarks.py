import sys

import numpy as np

from informer_model.benchmark import messages
from informer_model.benchmark.ddrnet import DDRNet
from informer_model.benchmark.messages import MessageLoop, Subject
from informer_model.core.sizes import Size
from informer_model.media.bags.types import IMAGE, typestore
from support.needs import ROOT

MODEL = str(ROOT / "test/released/files/model.onnx")


def test_the_timed_work_ends_in_serialized_labels_of_the_cameras_shape():
    loop = MessageLoop(Subject(MODEL, "cpu", "auto", Size(320, 180), rotation=90))
    timing = loop.time_a_frame()
    labels = typestore().deserialize_cdr(loop.sent["labels"], IMAGE)
    assert (labels.width, labels.height) == (180, 320) and set(np.unique(labels.data)) <= {0, 1, 5}
    assert set(loop.sent) == {"labels", "confidence"} and timing.total > timing.model > 0


def test_one_table_has_a_row_for_each_model(jobs_here, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["messages", MODEL, "ddrnet", "--rounds=1", "--ddrnet-size=128x64"])
    monkeypatch.setattr(messages, "log_to_stderr", lambda: None)  # It would outlast the test.
    messages.main()
    output = capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line.startswith("|")]
    assert [(row[0], row[3]) for row in rows[2:]] == [(MODEL, "224x168"), ("ddrnet", "128x64")], output


def test_ddrnet_has_the_papers_size():
    assert round(sum(weight.numel() for weight in DDRNet(19).parameters()) / 1e6, 1) == 5.7
