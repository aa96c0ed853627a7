"""How to get each view's own gradient for the parameters of the operations that we know.

A rule stands in for a torch function during a forward pass. It computes the same output from
detached parameters, and leaves a tap from which their gradients follow. Where it cannot, it
returns None and the function runs as usual.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedmarker.networks.convolution_rule import convolution_weights

if TYPE_CHECKING:
    from fedmarker.networks.tape import Tape


def _linear(tape: "Tape", input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    if input.ndim < 2 or weight.ndim != 2 or len(input) != tape.views:
        return None
    input = _autocast(input)
    tokens = input.detach().reshape(tape.views, -1, input.shape[-1])

    def weights(gradient: Tensor, rows: slice, out: Tensor) -> None:
        left = gradient.reshape(tape.views, -1, len(weight))[..., rows].mT
        torch.bmm(left.to(out.dtype), tokens.to(out.dtype), out=out)

    def biases(gradient: Tensor, rows: slice, out: Tensor) -> None:
        torch.sum(gradient.reshape(tape.views, -1, len(weight))[..., rows], 1, out=out)

    output = functional.linear(input, tape.detached(weight), tape.detached(bias))
    return tape.tap(output, tokens, (weight, weights), (bias, biases))


def _convolution(
    function: Callable[..., Tensor],
    tape: "Tape",
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    if input.ndim != weight.ndim or len(input) != tape.views or isinstance(padding, str):
        return None
    input = _autocast(input)
    maps = input.detach()
    steps = [np.broadcast_to(s, input.ndim - 2).tolist() for s in (stride, padding, dilation)]

    def biases(gradient: Tensor, rows: slice, out: Tensor) -> None:
        torch.sum(gradient[:, rows].flatten(2), 2, out=out)

    weights = partial(convolution_weights, maps, weight.shape, steps, groups)
    output = function(input, tape.detached(weight), tape.detached(bias), *steps, groups)
    return tape.tap(output, maps, (weight, weights), (bias, biases))


def _group_norm(
    tape: "Tape",
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Any:
    """As one sample with every view's channels, so that torch's own kernel keeps them apart."""
    if len(input) != tape.views:
        return None
    scale, shift = (None if p is None else tape.copies(p).flatten() for p in (weight, bias))
    joined = input.flatten(0, 1)[None]
    output = functional.group_norm(joined, num_groups * tape.views, scale, shift, eps)
    return torch.ops.aten._unsafe_view(output, input.shape)  # a true view makes `relu_` copy


def _layer_norm(
    tape: "Tape",
    input: Tensor,
    normalized_shape: list[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Any:
    if input.ndim == len(normalized_shape) or len(input) != tape.views:
        return None
    tokens = input.detach()

    def biases(gradient: Tensor, rows: slice, out: Tensor) -> None:
        out.copy_(gradient.reshape(tape.views, -1, *normalized_shape).sum(1)[:, rows])

    def weights(gradient: Tensor, rows: slice, out: Tensor) -> None:
        normed = functional.layer_norm(tokens.to(gradient.dtype), normalized_shape, eps=eps)
        biases(normed.mul_(gradient), rows, out)

    scale, shift = tape.detached(weight), tape.detached(bias)
    output = functional.layer_norm(input, normalized_shape, scale, shift, eps)
    return tape.tap(output, tokens, (weight, weights), (bias, biases))


def _frozen_batch_norm(
    tape: "Tape",
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    if training or len(input) != tape.views:
        return None
    scale, shift = (None if p is None else tape.copies(p).flatten() for p in (weight, bias))
    mean, variance = running_mean.repeat(tape.views), running_var.repeat(tape.views)
    output = functional.batch_norm(input.flatten(0, 1)[None], mean, variance, scale, shift, eps=eps)
    return torch.ops.aten._unsafe_view(output, input.shape)


def _elementwise(function: Callable[..., Tensor], tape: "Tape", *args: Any, **options: Any) -> Any:
    """A position embedding or a layer scale, which is broadcast over the views."""
    if len(args) != 2 or not all(isinstance(arg, Tensor) for arg in args):
        return None
    shape = torch.Size(np.broadcast_shapes(args[0].shape, args[1].shape))
    operands = [_spread(tape, arg, shape) if tape.follows(arg) else arg for arg in args]
    return None if any(x is None for x in operands) else function(*operands, **options)


def _expand(tape: "Tape", parameter: Tensor, *sizes: Any, **options: Any) -> Any:
    """A class token."""
    shape = parameter.detach().expand(*sizes, **options).shape
    spread = _spread(tape, parameter, shape)
    return None if spread is None else spread.expand(shape)


def _spread(tape: "Tape", parameter: Tensor, shape: torch.Size) -> Tensor | None:
    aligned = (1,) * (len(shape) - parameter.ndim) + parameter.shape
    if shape[:1] != (tape.views,) or aligned[0] != 1:
        return None
    return tape.copies(parameter).view(tape.views, *aligned[1:])


def _autocast(input: Tensor) -> Tensor:
    device = input.device.type
    return (
        input.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else input
    )


RULES: dict[Callable[..., Any], Callable[..., Tensor | None]] = {
    functional.linear: _linear,
    functional.group_norm: _group_norm,
    functional.layer_norm: _layer_norm,
    functional.batch_norm: _frozen_batch_norm,
    Tensor.expand: _expand,
    **{f: partial(_convolution, f) for f in (torch.conv1d, torch.conv2d, torch.conv3d)},
    **{f: partial(_elementwise, f) for f in (Tensor.add, Tensor.mul, torch.add, torch.mul)},
}
