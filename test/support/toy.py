"""A model that has really learned the toy world. `python -m support.toy FILE.onnx` exports one."""

import sys
import tempfile
from pathlib import Path

from informer_model.training.config import load_config
from informer_model.training.run import train
from support.commands import informer
from support.models import write_recipe
from support.scenes import write_folder_set


def train_toy(folder, data):
    recipe = write_recipe(folder, data, queries="per_class", detail_width=8)
    frozen = "architecture.backbone={frozen: true, low_rank: 2, low_rank_blocks: 2}"
    return train(load_config(str(recipe), ["optimize.steps=140", "holdout=0.2", frozen]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = train_toy(Path(scratch), write_folder_set(Path(scratch, "data")))
        sys.exit(informer("export", "--model", model, "--out", sys.argv[1], "--overwrite"))
