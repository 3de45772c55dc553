"""Inputs for every form of deformable attention, with the reference's results."""

import torch

from informer_model.core.sizes import Size
from informer_model.network.deformable import sample

CASES = {
    "mask2former": (8, 32, 4, ((2, 4), (4, 8), (8, 16))),
    "odd sizes": (3, 6, 3, ((1, 1), (3, 5), (7, 9))),
    "odd depth": (1, 5, 1, ((2, 1), (1, 6), (5, 3))),
}
NON_FINITE = (torch.nan, torch.inf, -torch.inf)


def as_sizes(shapes):
    return [Size(width, height) for height, width in shapes]


def inputs_of(case, dtype, batch):
    """The tensors, the shapes and the reference's output."""
    heads, depth, points, shapes = CASES[case]
    torch.manual_seed(0)
    start = (batch, sum(height * width for height, width in shapes), heads)
    value, offsets, logits = (
        torch.randn(*start, depth),
        3 * torch.randn(*start, 3, points, 2),
        3 * torch.randn(*start, 3 * points),
    )
    offsets[:, ::3] = (2 * offsets[:, ::3]).round() / 2  # exactly on pixels, and on borders
    logits[:, 1] += 200  # overflows a softmax that does not subtract its peak
    odd = offsets.view(-1)[::17]
    odd.copy_(torch.tensor([*NON_FINITE, 6e4, -6e4]).repeat(len(odd))[: len(odd)])
    tensors = [tensor.to(dtype) for tensor in (value, offsets, logits)]
    # A position that is not finite samples nothing, like one far outside.
    return tensors, shapes, sample(tensors[0], tensors[1].nan_to_num(6e4, 6e4, 6e4), tensors[2], as_sizes(shapes))


def assert_matches(output, expected):
    assert expected.abs().mean() > 0.01
    torch.testing.assert_close(output, expected, atol=4e-3 if expected.dtype == torch.float16 else 2e-5, rtol=0)
