import json
import shutil
import socket
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers.models.dinov2.modeling_dinov2 import Dinov2Layer

from informer_model import Segmenter
from informer_model.core.model_info import SHIPPED, read_info
from informer_model.network.storage import load_network, stored_backbone
from informer_model.training import ablation, card, resume, run
from informer_model.training.config import RECIPES, Optimization, load_config
from informer_model.training.loss import SetLoss
from informer_model.training.optimizer import Optimizer
from support.commands import informer, python, refused, start
from support.models import as_stored_before_hazards, write_backbone, write_recipe
from support.needs import ROOT
from support.scenes import scene, write_folder_set

TOY = ROOT / "test/released/files/model"


def weights(out):
    return {
        name: weight
        for path in sorted((out / "model").rglob("*.safetensors"))
        for name, weight in load_file(path).items()
    }


def test_a_run_learns_and_leaves_a_whole_model_folder(toy_model, toy_data):
    image, labels = scene(100)
    assert np.mean(Segmenter.load(toy_model, "torch")(image).labels == labels) > 0.95
    info = read_info(toy_model)
    assert [(score["data"], score["frames"]) for score in info.scores] == [("folder, held out", 2)] and info.scores[0][
        "miou"
    ] > 85
    assert "seed: 0" in (toy_model / "config.yaml").read_text() and "cone" in (toy_model / "README.md").read_text()
    assert str(toy_data) not in (toy_model / "config.yaml").read_text()
    tags = EventAccumulator(str(toy_model.parent / "tensorboard")).Reload().Tags()
    assert "loss/dice" in tags["scalars"] and tags["images"]
    assert "has finished" in refused("train", toy_model.parent / "config.yaml")


def test_the_papers_recipe_learns_with_matched_queries(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, "swin", queries=6)
    assert informer("train", recipe, "optimize={steps: 120, learning_rate: 0.003}", "holdout=0.2") == 0
    assert read_info(tmp_path / "run/model").scores[0]["miou"] > 60


def test_a_killed_run_resumes_to_the_same_weights(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, "swin", queries=4)
    settings = [
        "optimize={steps: 16, accumulate: 2, checkpointing: true, feature_dropout: 0.2, average_share: 1}",
        "save_every=3",
        "architecture.backbone.drop_path=0.2",
    ]
    process = start("-m", "informer_model", "train", recipe, *settings)
    while not (tmp_path / "run/checkpoint.safetensors").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert load_file(tmp_path / "run/checkpoint.safetensors")["steps_done"] < 16
    assert "other settings (seed)" in refused("train", recipe, *settings, "seed=1")
    assert informer("train", recipe, *settings, "workers=1") == 0
    assert informer("train", recipe, *settings, f"out={tmp_path / 'whole'}") == 0
    torch.testing.assert_close(weights(tmp_path / "run"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_a_run_resumes_after_a_release_has_replaced_its_starting_model(toy_data, tmp_path):
    start_model = shutil.copytree(TOY, tmp_path / "starter")
    settings = ["finetune", f"data=folder:{toy_data}", f"init={start_model}", "optimize.steps=4", "save_every=2"]
    settings += ["augment.crop=112x84", "workers=0", "holdout=0"]
    assert informer("train", *settings, f"out={tmp_path / 'whole'}") == 0
    save = Optimizer.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(Optimizer, "save", save_and_stop):
        assert informer("train", *settings, f"out={tmp_path / 'run'}") == 130
    shutil.rmtree(start_model)
    shutil.copytree(tmp_path / "whole/model", start_model)
    assert informer("train", *settings, f"out={tmp_path / 'run'}") == 0
    torch.testing.assert_close(weights(tmp_path / "run"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_the_model_is_the_mean_of_its_last_steps(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, queries="per_class")
    for steps, share in ((3, 0), (4, 0), (4, 0.5)):
        settings = f"optimize={{steps: {steps}, power: 0, average_share: {share}}}"
        assert informer("train", recipe, settings, f"out={tmp_path / f'{steps}_{share}'}") == 0
    third, fourth = weights(tmp_path / "3_0"), weights(tmp_path / "4_0")
    torch.testing.assert_close(weights(tmp_path / "4_0.5"), {name: (third[name] + fourth[name]) / 2 for name in third})


def test_update_scale_shrinks_the_low_rank_updates_alone(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, queries="per_class")
    low_rank = "architecture.backbone={frozen: true, low_rank: 2}"
    assert informer("train", recipe, low_rank) == 0
    assert informer("train", recipe, low_rank, "update_scale=0.5", f"out={tmp_path / 'half'}") == 0
    whole = weights(tmp_path / "run")
    scaled = {name: weight / 2 for name, weight in whole.items() if name.endswith(".up") and weight.any()}
    assert scaled
    torch.testing.assert_close(weights(tmp_path / "half"), whole | scaled)


def test_a_run_with_more_low_rank_updates_starts_as_the_same_network_and_stores_no_more(toy_data, tmp_path):
    recipe, deeper = write_recipe(tmp_path, toy_data, queries="per_class"), tmp_path / "deeper"
    first = "architecture.backbone={frozen: true, low_rank: 2, low_rank_blocks: 1}", "optimize.learning_rate=0.05"
    assert informer("train", recipe, *first) == 0
    more = "architecture.backbone={frozen: true, low_rank: 3, low_rank_blocks: 2}", "optimize.learning_rate=1.0e-12"
    assert informer("train", recipe, *more, f"init={tmp_path / 'run/model'}", f"out={deeper}") == 0
    folders = tmp_path / "run/model", deeper / "model"
    torch.testing.assert_close(*(load_network(folder, read_info(folder)).state_dict() for folder in folders))
    torch.testing.assert_close(*(load_file(folder / "backbone/model.safetensors") for folder in folders))


def test_a_run_of_an_earlier_release_resumes_on_the_backbone_that_it_folded_the_updates_into(toy_data, tmp_path):
    recipe, out = write_recipe(tmp_path, toy_data, queries="per_class"), tmp_path / "deeper"
    assert informer("train", recipe, "architecture.backbone={frozen: true, low_rank: 2}") == 0
    start = tmp_path / "run/model"
    assert (
        informer("train", recipe, "architecture.backbone={frozen: true, low_rank: 3}", f"init={start}", f"out={out}")
        == 0
    )
    as_stored_before_hazards(out)
    assert informer("train", out / "config.yaml") == 0
    torch.testing.assert_close(
        stored_backbone(out / "model", read_info(out / "model")).state_dict(),
        load_network(start, read_info(start)).backbone.pretrained.state_dict(),
    )


def test_a_run_of_an_earlier_release_keeps_its_backbone_when_the_starter_gets_larger_updates(
    toy_data, tmp_path, monkeypatch
):
    recipe, out, again = write_recipe(tmp_path, toy_data, queries="per_class"), tmp_path / "mine", tmp_path / "again"
    for rank in (2, 3):
        updates = f"architecture.backbone={{frozen: true, low_rank: {rank}}}"
        assert informer("train", recipe, updates, f"out={tmp_path / str(rank)}") == 0
    monkeypatch.setitem(SHIPPED, "starter", tmp_path / "2/model")
    first = read_info(SHIPPED["starter"]).architecture.backbone
    monkeypatch.setattr(resume, "_FIRST_UPDATES", (first.low_rank, first.low_rank_blocks))
    assert informer("train", recipe, "init=starter", f"out={out}") == 0
    whole = load_network(out / "model", read_info(out / "model")).state_dict()
    todays = tmp_path / "3/model"
    monkeypatch.setitem(SHIPPED, "starter", todays)

    as_stored_before_hazards(out)
    # A new run from the old settings has no updates of its own yet, so it needs today's.
    assert informer("train", out / "config.yaml", f"out={again}") == 0
    torch.testing.assert_close(
        stored_backbone(again / "model", read_info(again / "model")).state_dict(),
        load_network(todays, read_info(todays)).backbone.pretrained.state_dict(),
    )
    for _ in range(2):  # The second time it resumes from the config that this release stored.
        assert informer("train", out / "config.yaml") == 0
        torch.testing.assert_close(load_network(out / "model", read_info(out / "model")).state_dict(), whole)
        shutil.rmtree(out / "model")


def test_a_run_of_an_earlier_release_that_folded_updates_still_does(tmp_path, monkeypatch):
    def folding(init, rank):
        updates = f"architecture.backbone={{low_rank: {rank}, low_rank_blocks: 5}}"
        config = load_config("finetune", ["data=folder:x", "out=.", "fold_updates=if_changed", f"init={init}", updates])
        return resume.on_its_first_backbone(config).fold_updates

    monkeypatch.chdir(tmp_path)
    (tmp_path / resume.CHECKPOINT_FILE).touch()
    assert folding("starter", 16) == folding("fast", 16) == "never"
    shutil.copytree(TOY, tmp_path / "fast")  # the user's own model of that name
    assert folding("starter", 8) == folding("large", 16) == folding("fast", 16) == "if_changed"


def test_cached_frozen_blocks_run_once_for_each_batch_and_change_nothing(toy_data, tmp_path, monkeypatch):
    recipe, runs = write_recipe(tmp_path, toy_data, queries="per_class"), []
    backbone = "{frozen: true, low_rank: 2, low_rank_blocks: 1, blocks: [3, 4, 3, 4], merge_share: 0.5, merge_after: 1}"
    words = "train", recipe, f"architecture.backbone={backbone}", "optimize={steps: 5, cached_steps: 2}"
    forward = Dinov2Layer.forward
    monkeypatch.setattr(Dinov2Layer, "forward", lambda *values: runs.append(1) or forward(*values))
    assert informer(*words) == 0
    assert len(runs) == 2 * 3 + 5 and not (tmp_path / "run/features").exists()
    monkeypatch.setattr("informer_model.training.frozen_blocks.atomic", lambda _: nullcontext(tmp_path / "lost"))
    assert informer(*words, f"out={tmp_path / 'uncached'}") == 0
    assert len(runs) == 11 + 5 * 4
    torch.testing.assert_close(weights(tmp_path / "run"), weights(tmp_path / "uncached"), rtol=0, atol=0)


def first_moments(out):
    return {
        name: value for name, value in load_file(out / "checkpoint.safetensors").items() if name.startswith("exp_avg/")
    }


def test_two_processes_get_the_gradient_of_one_that_takes_the_batch_whole(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, queries="per_class")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    settings = ["optimize={steps: 2, batch: 4, learning_rate: 1.0e-7}"]
    status, output = python(
        *launcher,
        "-m",
        "informer_model",
        "train",
        recipe,
        *settings,
        "optimize.accumulate=2",
        env={"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
    )
    assert status == 0 and "on 2 x cpu" in output, output
    assert informer("train", recipe, *settings, "optimize.checkpointing=true", f"out={tmp_path / 'one'}") == 0
    torch.testing.assert_close(first_moments(tmp_path / "run"), first_moments(tmp_path / "one"), atol=2e-5, rtol=1e-2)


def test_a_non_finite_loss_costs_one_step(toy_data, tmp_path, monkeypatch, capsys):
    calls, real = [], SetLoss.__call__

    def poisoned(self, predictions, targets):
        calls.append(None)
        return {
            name: loss * (torch.nan if len(calls) == 2 else 1)
            for name, loss in real(self, predictions, targets).items()
        }

    monkeypatch.setattr(SetLoss, "__call__", poisoned)
    assert informer("train", write_recipe(tmp_path, toy_data, queries=4), "optimize.mixed_precision=true") == 0
    assert "Step 2 was skipped" in capsys.readouterr().err
    assert all(weight.isfinite().all() for weight in weights(tmp_path / "run").values())


def test_fine_tuning_keeps_what_was_learned_about_classes_that_stay(toy_model, toy_data, tmp_path, capsys):
    data = shutil.copytree(toy_data, tmp_path / "set")
    (data / "classes.txt").write_text("9 puddle\n5 cone\n1 grass\n0 road\n")
    settings = [f"init={toy_model}", f"data=folder:{data}", f"out={tmp_path / 'run'}", "workers=0"]
    assert informer("train", "finetune", *settings, "optimize={steps: 1, batch: 1, learning_rate: 1.0e-9}") == 0
    iou = read_info(tmp_path / "run/model").scores[0]["iou"]
    assert list(iou) == ["puddle", "cone", "grass", "road"] and iou["cone"] > 70
    printed = capsys.readouterr().err
    assert "Classes new: puddle (9)." in printed and "Classes dropped: none." in printed and "before" in printed


def test_fine_tuning_says_what_becomes_of_each_class(toy_data, tmp_path, capsys):
    data = shutil.copytree(toy_data, tmp_path / "set")
    (data / "classes.txt").write_text("0 background\n1 grass\n5 Road\n")
    settings = [f"init={TOY}", f"data=folder:{data}", f"out={tmp_path / 'run'}", "workers=0", "holdout=0"]
    assert informer("train", "finetune", *settings, "optimize={steps: 1, batch: 1}") == 0
    before_training = capsys.readouterr().err.partition("Training")[0]
    for line in ("kept: grass (1).", "renumbered: Road (0 to 5).", "new: background (0).", "dropped: cone (5)."):
        assert line in before_training
    assert "background gets the id 0, which is road" in before_training


def test_a_head_works_at_once_on_another_backbone(toy_data, tmp_path):
    recipe = write_recipe(tmp_path, toy_data, "resnet", queries="per_class", detail_width=8)
    untrained = "optimize={steps: 1, learning_rate: 1.0e-9}"
    assert informer("train", recipe, f"head_from={TOY}", untrained, "holdout=0.2") == 0
    assert read_info(tmp_path / "run/model").scores[0]["miou"] > 75


def test_a_run_that_was_killed_while_scoring_is_scored(toy_data, tmp_path, monkeypatch):
    command = ["train", write_recipe(tmp_path, toy_data, queries="per_class"), "holdout=0.2", "optimize.steps=1"]
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(card, "measure", mock.Mock(side_effect=MemoryError))
        run.train(load_config(str(command[1]), command[2:]))
    trained = weights(tmp_path / "run")
    assert not read_info(tmp_path / "run/model").scores
    assert "has finished" in refused(*command, "seed=1")
    assert informer(*command) == 0 and read_info(tmp_path / "run/model").scores[0]["frames"] == 2
    torch.testing.assert_close(weights(tmp_path / "run"), trained, atol=0, rtol=0)


def test_a_checkpoint_holds_buffers(tmp_path):
    trained, fresh = torch.nn.BatchNorm1d(3), torch.nn.BatchNorm1d(3)
    trained(torch.randn(8, 3) + 5)
    Optimizer(trained, Optimization(), 9, torch.device("cpu")).save(tmp_path / "checkpoint.safetensors", 1)
    Optimizer(fresh, Optimization(), 9, torch.device("cpu")).restore(tmp_path / "checkpoint.safetensors")
    assert fresh.running_mean.all()
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict())


def test_settings_without_effect_are_named(toy_data, tmp_path, capsys):
    backbone = "architecture.backbone={frozen: true, drop_path: 0.1, blocks: [1, 2, 3, 4]}"
    assert informer("train", write_recipe(tmp_path, toy_data, "swin"), backbone, "optimize.steps=1") == 0
    printed = capsys.readouterr().err
    assert "drop_path has no effect on a frozen backbone" in printed and "blocks has no effect on a swin" in printed


def test_an_imported_model_is_fine_tuned_with_the_norms_switched_on(imported_model, toy_data, tmp_path):
    settings = [
        f"init={imported_model}",
        f"data=folder:{toy_data}",
        f"out={tmp_path}",
        "size=128x96",
        "augment.crop=96x96",
    ]
    assert informer("train", "finetune", *settings, "optimize.steps=1", "architecture.encoder_norm=true") == 0
    name = "head.pixel_decoder.fuse.weight"
    torch.testing.assert_close(
        weights(tmp_path)[name], load_file(imported_model / "weights.safetensors")[name], atol=1e-3, rtol=0
    )
    assert len(read_info(tmp_path / "model").classes) == 3
    assert "does not fit" in refused(
        "train", "finetune", *settings, "architecture.width=32", f"out={tmp_path / 'other'}"
    )


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_built_in_recipes_are_valid(name):
    needs = {"finetune": ["data=folder:x"], "scratch": ["data=folder:x"], "adapt": ["unlabelled=x"]}
    if "\ninit: runs/" in (RECIPES / f"{name}.yaml").read_text():
        needs[name] = ["init=starter"]
    assert load_config(name, needs.get(name, [])).out.name == name


def test_the_papers_recipe_runs_on_its_layout_and_scores_the_targets_that_are_present(tmp_path, capsys):
    from informer_model.media.images import write_image

    image, labels = scene(0)
    for split in ("train", "val"):
        write_image(tmp_path / f"cityscapes/leftImg8bit/{split}/ulm/a_leftImg8bit.png", image)
        write_image(tmp_path / f"cityscapes/gtFine/{split}/ulm/a_gtFine_labelIds.png", labels + 7)
    small = [
        f"architecture.backbone.source={write_backbone(tmp_path / 'swin', 'swin')}",
        "augment.crop=64x64",
        "score.size=64",
    ]
    assert (
        informer(
            "train",
            "table4_dn",
            f"data_root={tmp_path}",
            f"out={tmp_path / 'run'}",
            "optimize={steps: 1, batch: 1}",
            "workers=0",
            *small,
        )
        == 0
    )
    scores = read_info(tmp_path / "run/model").scores
    assert [(score["data"], score["precision"]) for score in scores] == [("cityscapes val", "fp32")]
    assert "Will not be scored: bdd100k" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("optimize.stepz=3", "optimize.stepz: no such setting"),
        ("seed", "key=value"),
        ("size=wide", "WxH"),
        ("optimize.accumulate=3", "multiple"),
        ("data=folder:/nowhere", "does not exist"),
        ("classes=[road, lava]", "lava"),
        ("architecture.width=3200000", "architecture.width"),
        ("architecture.query_layers=1000000", "architecture.query_layers"),
        ("architecture.backbone={kind: resnet, frozen: true, low_rank: 2}", "a resnet has none"),
    ],
)
def test_a_bad_setting_is_named_before_anything_is_written(toy_data, tmp_path, override, cause):
    assert cause in refused("train", write_recipe(tmp_path, toy_data), override)
    assert not (tmp_path / "run").exists()


def test_the_ablation_runs_every_row_and_resumes(tmp_path, capsys):
    recipe = write_recipe(tmp_path, write_folder_set(tmp_path / "set", 2), "resnet", queries="per_class")
    command = [
        "ablation",
        "--config",
        recipe,
        "--seeds",
        2,
        "optimize.steps=2",
        f"score.data=folder:{tmp_path / 'set'}",
    ]
    assert informer(*command) == 0
    table = capsys.readouterr().out
    results = json.loads((tmp_path / "run/ablation.json").read_text())["results"]
    assert len({scores["folder"] for row in ablation.ROWS for scores in results[row].values()}) > 5
    assert informer(*command) == 0 and capsys.readouterr() == (table, "")

    # A study from a release that lacked these settings.
    stored = json.loads((tmp_path / "run/ablation.json").read_text())
    settings = stored["settings"]
    del stored["method"], settings["teaching"], settings["augment"]["unlit"]
    del settings["update_scale"], settings["optimize"]["feature_dropout"], settings["optimize"]["average_share"]
    (tmp_path / "run/ablation.json").write_text(json.dumps(stored))
    assert informer(*command) == 0 and capsys.readouterr() == (table, "")
    assert "with these settings" in refused(*command, "optimize.average_share=0.5")
    assert "(score.groups)" in refused(*command, "score.groups=true")
    assert informer(*command, "optimize.accumulate=2") == 0


def test_epochs_replace_the_steps_of_a_recipe():
    assert load_config("starter", ["optimize.epochs=2"]).optimize.total_steps(frames=100) == 50
