"""Deformable attention as weighted row lookups.

GridSample fetches every channel apart and writes each point's sample to memory. EmbeddingBag adds whole rows
into the result. Whole-number parts of positions are kept as integers, so that bf16 cannot move a sample.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from informer_model.runtime.cpu.library import ops

# Zeros around each map. A sample outside is clamped into them, and needs no mask.
BORDER = 2
_FAR = 4096


def _floats(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.float32))


def _integers(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.int32))


def _reshape(node: Any, *shape: int) -> Any:
    return ops.reshape(node, _integers(shape), special_zero=False)


def _padded_rows(value: Any, shapes: Any, heads: int, depth: int) -> Any:
    """[padded tokens * heads, depth], by one lookup in the tokens and a row of zeros."""
    tokens = int(shapes.prod(1).sum())
    maps = np.split(np.arange(tokens), np.cumsum(shapes.prod(1))[:-1])
    order = [
        np.pad(part.reshape(shape), BORDER, constant_values=tokens).ravel()
        for part, shape in zip(maps, shapes, strict=True)
    ]
    rows = ops.concat([_reshape(value, tokens, heads * depth), _floats(np.zeros((1, heads * depth)))], 0)
    return _reshape(ops.gather(rows, _integers(np.concatenate(order)), _integers(0)), -1, depth)


def deformable_attention(node: Any) -> list[Any]:
    """Translate one plugin node, whose inputs are those of `network.deformable.sample`."""
    stored_type = node.get_input(0).get_element_type()
    value, offsets, logits = (ops.convert(node.get_input(index), "f32") for index in range(3))
    shapes = np.array(node.get_attribute("shapes")).reshape(-1, 2)
    _, tokens, heads, levels, points, _ = offsets.get_output_shape(0)
    depth = value.get_output_shape(0)[3]

    def per_column(of_level: Any) -> Any:
        """[tokens or 1, levels] to [tokens or 1, heads * levels * points]: long rows vectorize well."""
        return np.tile(np.repeat(np.atleast_2d(of_level), points, 1), heads)

    steps = ops.split(ops.transpose(_reshape(offsets, -1, 2), _integers([1, 0])), _integers(0), 2)
    cells, fractions = [], []
    for axis, lengths in enumerate(shapes.T[::-1]):  # x, then y
        centres = np.concatenate([(np.indices(shape)[1 - axis].ravel() + 0.5) / shape[1 - axis] for shape in shapes])
        whole, part = np.divmod(centres[:, None] * lengths - 0.5, 1)
        step = _reshape(steps.output(axis), tokens, -1)
        step = ops.select(ops.less(ops.absolute(step), _floats(_FAR)), step, _floats(_FAR))  # NaN fails too
        position = ops.add(step, _floats(per_column(part)))
        floor = ops.floor(position)
        fractions.append(ops.subtract(position, floor))
        cell = ops.add(ops.convert(floor, "i32"), _integers(per_column(whole + BORDER)))
        cells.append(ops.minimum(ops.maximum(cell, _integers(0)), _integers(per_column(lengths + BORDER))))

    padded = shapes + 2 * BORDER
    head = np.repeat(np.arange(heads), levels * points)
    first_row = per_column(np.cumsum(padded.prod(1)) - padded.prod(1)) * heads + head
    line = per_column(padded[:, 1]) * heads
    corner = ops.add(ops.multiply(cells[0], _integers(heads)), ops.multiply(cells[1], _integers(line)))
    attention = _reshape(ops.softmax(_reshape(logits, tokens * heads, -1), 1), tokens, -1)
    shares_x, shares_y = ((ops.subtract(_floats(1), fraction), fraction) for fraction in fractions)

    rows, total = _padded_rows(value, shapes, heads, depth), None
    for down, right in np.ndindex(2, 2):
        index = ops.add(corner, _integers(first_row + down * line + right * heads))
        weight = ops.multiply(ops.multiply(attention, shares_y[down]), shares_x[right])
        taps = ops.embedding_bag_packed_sum(
            rows, _reshape(index, tokens * heads, -1), _reshape(weight, tokens * heads, -1)
        )
        total = taps if total is None else ops.add(total, taps)
    return [ops.convert(_reshape(total, 1, tokens, heads * depth), stored_type).output(0)]
