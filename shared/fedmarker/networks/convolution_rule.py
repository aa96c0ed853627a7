"""Each view's gradient of a convolution's weights, in any number of dimensions."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

Steps = Sequence[Sequence[int]]
"""Stride, padding and dilation, each for every axis."""


def convolution_weights(
    maps: Tensor,
    shape: torch.Size,
    steps: Steps,
    groups: int,
    gradient: Tensor,
    rows: slice,
    out: Tensor,
) -> None:
    views, places = len(maps), gradient.shape[2:].numel()
    gradient, rest = (gradient[:, rows], slice(None)) if groups == 1 else (gradient, rows)
    if places > shape[0] // groups:
        # Large maps: the views go side by side, as the groups of one convolution.
        joined, blank = gradient.flatten(0, 1)[None], maps.new_empty(1)
        inputs = joined, maps.flatten(0, 1)[None], blank.expand(joined.shape[1], *shape[1:])
        result = torch.ops.aten.convolution_backward(
            *inputs, None, *steps, False, [0], groups * views, (False, True, False)
        )[1]
    else:
        # Small maps: their windows take less room than the result, and multiplying is quicker.
        left = gradient.reshape(views * groups, -1, places).to(out.dtype)
        right = _windows(maps, shape[2:], steps, groups).to(out.dtype)
        if groups == 1:
            torch.bmm(left, right, out=out.flatten(2))
            return
        result = torch.bmm(left, right)
    out.copy_(result.reshape(views, -1, *shape[1:])[:, rest])


def _windows(maps: Tensor, kernel: Sequence[int], steps: Steps, groups: int) -> Tensor:
    """For each view and group, a row for every place at which the kernel was laid."""
    strides, paddings, dilations = steps
    maps = functional.pad(maps, [side for padding in paddings[::-1] for side in (padding, padding)])
    for axis, (size, stride, gap) in enumerate(zip(kernel, strides, dilations, strict=True), 2):
        maps = maps.unfold(axis, (size - 1) * gap + 1, stride)[..., ::gap]
    grouped = maps.flatten(2, 1 + len(kernel)).flatten(3)
    grouped = grouped.reshape(len(maps) * groups, -1, *grouped.shape[2:])
    return grouped.transpose(1, 2).flatten(2)
