import torch

from informer_model.core.sizes import Size
from informer_model.network.merging import TokenMerge
from informer_model.network.storage import load_network
from informer_model.runtime.source import ModelSource
from informer_model.training.config import load_config
from informer_model.training.start import start_network
from support.own_data import TOY_FOLDER
from support.scenes import scene

GRID = Size(12, 8)


def test_uniform_windows_are_merged_and_one_odd_token_keeps_its_window_whole():
    torch.manual_seed(0)
    patches = torch.randn(2, 1, 1, 16) + 0.01 * torch.randn(2, *GRID.shape, 16)
    patches[0, 5, 7], patches[1, 0, 2] = torch.randn(2, 16)
    merge = TokenMerge(torch.cat((torch.zeros(2, 1, 16), patches.flatten(1, 2)), 1), GRID, 0.9)
    assert merge.tokens.shape[1] == 1 + 22 + 2 * 4
    assert (merge.restore(merge.tokens) - patches).abs().max() < 0.05


def test_a_separable_convolution_starts_close_to_the_full_one():
    source = ModelSource(TOY_FOLDER)
    config = load_config("finetune", ["data=folder:x", f"init={TOY_FOLDER}", "architecture.separable=true"])
    network, _ = start_network(config, source.info.classes, [])
    assert network.head.pixel_decoder.depthwise is not None
    frame = torch.tensor(scene(100)[0])[None]
    with torch.no_grad():
        new, old = (
            item.eval()(frame)[-1].scores().argmax(1) for item in (network, load_network(source.path, source.info))
        )
    assert (new == old).float().mean() > 0.9


def test_bf16_does_not_round_close_windows_into_ties():
    generator = torch.Generator().manual_seed(0)
    shared = torch.randn(20, 7, 1, 25, 1, 384, generator=generator)
    cells = shared + 0.8 * torch.randn(20, 7, 2, 25, 2, 384, generator=generator)
    tokens = torch.cat((torch.zeros(20, 1, 384), cells.reshape(20, -1, 384)), 1).bfloat16()

    def merged(tokens):
        merge = TokenMerge(tokens, Size(50, 14), 0.5)
        positions = torch.arange(merge.tokens.shape[1]).float()[None, :, None].expand(20, -1, 1)
        places = merge.restore(positions)[..., 0]
        return places[:, ::2, ::2] == places[:, 1::2, 1::2]

    assert (merged(tokens) != merged(tokens.float())).float().mean() < 0.01
