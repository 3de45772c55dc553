import pytest
import torch

from informer_model.core.architecture import Architecture
from informer_model.network.informer import Head
from informer_model.network.norms import GroupNorm, InstanceNorm
from support.models import TINY_HEAD


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def restyled(feature):
    return feature * (0.5 + 2 * torch.rand(feature.shape[-1])) + 3 * torch.randn(feature.shape[-1])


@pytest.mark.parametrize(("axis", "invariant"), [("image", True), ("channel", False)])
def test_a_gain_and_offset_for_each_channel_leave_the_output_unchanged(axis, invariant):
    norm, feature = InstanceNorm(16, axis), torch.randn(2, 9, 7, 16)
    torch.nn.init.normal_(norm.weight)
    assert torch.allclose(norm(restyled(feature)), norm(feature), atol=1e-3) == invariant


def test_frames_of_a_batch_do_not_affect_each_other():
    norm, feature = InstanceNorm(8), torch.randn(2, 5, 5, 8) * torch.tensor([1.0, 9.0]).view(2, 1, 1, 1)
    torch.testing.assert_close(norm(feature)[:1], norm(feature[:1]))


def head_and_features(**settings):
    head = Head([8] * 4, 3, Architecture(**TINY_HEAD, queries=5, **settings)).eval()
    return head, [torch.randn(1, 4 << level, 6 << level, 8) for level in (3, 2, 1, 0)]


@pytest.mark.parametrize("on", [True, False])
def test_en_shields_the_network_from_the_style_of_the_coarsest_feature(on):
    head, features = head_and_features(encoder_norm=on)
    changed = head([*features[:-1], restyled(features[-1])])[-1]
    assert torch.allclose(changed.mask_logits, head(features)[-1].mask_logits, atol=1e-3) == on


@pytest.mark.parametrize("on", [True, False])
def test_dn_shields_the_queries_from_the_style_of_all_three_scales(on):
    head, features = head_and_features(decoder_norm=on)
    plain = head(features)[-1]
    head.pixel_decoder.register_forward_hook(
        lambda _, __, output: ([restyled(scale) for scale in output[0]], output[1])
    )
    assert torch.allclose(head(features)[-1].class_logits, plain.class_logits, atol=1e-3) == on


def test_a_large_half_precision_map_does_not_overflow():
    feature = (torch.randn(1, 64, 64, 4) * 2000).half()
    assert InstanceNorm(4).half()(feature).float().std().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_form_for_gpus_is_the_same_norm(dtype):
    norm, feature = GroupNorm(4, 12).to(dtype), restyled(torch.randn(2, 5, 7, 12)).to(dtype)
    torch.nn.init.normal_(norm.weight)
    torch.nn.init.normal_(norm.bias)
    torch.testing.assert_close(norm.without_copies(feature), norm(feature))
