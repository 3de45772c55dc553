"""Tiny networks of the real kinds."""

import shutil

import torch
import transformers
import yaml

TINY_HEAD = {
    "width": 32,
    "mask_width": 32,
    "heads": 2,
    "points": 2,
    "pixel_layers": 1,
    "pixel_ffn": 32,
    "query_layers": 3,
    "query_ffn": 32,
}


def swin_config(**changes):
    stages = [f"stage{number}" for number in (1, 2, 3, 4)]
    settings = {
        "embed_dim": 16,
        "depths": [2, 2, 2, 2],
        "num_heads": [1, 2, 2, 4],
        "window_size": 4,
        "out_features": stages,
    }
    return transformers.SwinConfig(**settings | changes)


def write_backbone(folder, kind):
    torch.manual_seed(0)
    if kind == "swin":
        backbone = transformers.SwinModel(swin_config())
    elif kind == "resnet":
        sizes = {"embedding_size": 16, "hidden_sizes": [16, 16, 32, 32], "depths": [1, 1, 1, 1]}
        backbone = transformers.ResNetModel(transformers.ResNetConfig(layer_type="basic", **sizes))
    else:
        sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 112}
        backbone = transformers.Dinov2Model(transformers.Dinov2Config(**sizes))
    backbone.save_pretrained(folder)
    return folder


def mask2former(**changes):
    """With every weight random, so that no mix-up can hide behind a zero or a one."""
    torch.manual_seed(0)
    settings = {
        "backbone_config": swin_config(),
        "feature_size": 64,
        "hidden_dim": 64,
        "mask_feature_size": 32,
        "num_attention_heads": 4,
        "encoder_layers": 2,
        "decoder_layers": 5,
        "encoder_feedforward_dim": 48,
        "dim_feedforward": 80,
        "num_queries": 12,
        "num_labels": 7,
    }
    model = transformers.Mask2FormerForUniversalSegmentation(transformers.Mask2FormerConfig(**settings | changes))
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
        # Queries that differ, so that the labels have more than one class.
        model.model.transformer_module.queries_features.weight.normal_(std=3)
        model.class_predictor.weight.normal_(std=0.5)
        for name, weight in model.model.transformer_module.decoder.layers.named_parameters():
            weight *= 0.2 if name.endswith(("out_proj.weight", "fc2.weight")) else 1
        # Masks that vary over the picture instead of covering all of it or none.
        projection = model.model.pixel_level_module.decoder.mask_projection
        projection.weight.copy_(4 * (projection.weight - projection.weight.mean(1, keepdim=True)))
    return model.eval()


def write_recipe(folder, data, kind="dinov2", **architecture):
    backbone = {"kind": kind, "source": str(write_backbone(folder / "backbone", kind))}
    recipe = {
        "data": [f"folder:{data}"],
        "out": str(folder / "run"),
        "size": "224x168",
        "architecture": {"backbone": backbone, **TINY_HEAD, **architecture},
        "augment": {"crop": "168x140", "scale": [0.8, 1.2], "color": 0},
        "optimize": {"steps": 4, "batch": 2, "learning_rate": 0.005, "clip": 1, "mixed_precision": False},
        "loss": {"points": 256},
        "workers": 0,
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"


def as_stored_before_hazards(out):
    """Turn a finished run into a stopped one with the settings that 0.2.0 knew."""
    shutil.rmtree(out / "model")
    settings = yaml.safe_load((out / "config.yaml").read_text())
    del settings["hazards"], settings["fold_updates"]
    (out / "config.yaml").write_text(yaml.safe_dump(settings))
