"""One forward and backward pass over a batch, which keeps the views' gradients apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.overrides import TorchFunctionMode

from fedmarker.networks.layer_rules import RULES

Formula = Callable[[Tensor, slice, Tensor], None]
"""From the gradient at a tap, writes some rows of a parameter's gradient, for every view."""
Term = Callable[[slice, Tensor], object]
"""A formula with its gradient filled in. A parameter has one for each time that it was used."""


class _Tap(NamedTuple):
    edge: GradientEdge
    formulas: list[tuple[Tensor, Formula]]
    input: Tensor
    version: int


def copy_rows(gradient: Tensor, rows: slice, out: Tensor) -> None:
    out.copy_(gradient.reshape(len(out), -1, *out.shape[2:])[:, rows])


class Tape(TorchFunctionMode):
    """It watches functions, not modules, so a subclass or a bare parameter cannot mislead it."""

    def __init__(self, parameters: Sequence[Tensor], views: int) -> None:
        super().__init__()
        self.views = views
        self._parameters = parameters
        self._followed = {id(parameter) for parameter in parameters}
        self._taps: list[_Tap] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, rule = kwargs or {}, RULES.get(func)
        if rule and torch.is_grad_enabled() and any(map(self.follows, (*args, *kwargs.values()))):
            output = rule(self, *args, **kwargs)
            if output is not None:
                return output
        return func(*args, **kwargs)

    def follows(self, value: object) -> bool:
        return id(value) in self._followed

    def detached(self, parameter: Any) -> Any:
        return parameter.detach() if self.follows(parameter) else parameter

    def copies(self, parameter: Tensor) -> Tensor:
        """One for each view, along a new first axis."""
        copies: Tensor = self.detached(parameter).expand(self.views, *parameter.shape)
        if not self.follows(parameter):
            return copies
        return self.tap(copies, copies, (parameter, copy_rows))

    def tap(self, output: Tensor, input: Tensor, *formulas: tuple[Any, Formula]) -> Tensor:
        """Returns the tensor to go on with. `input` is what the formulas read."""
        if not output.requires_grad:
            output = output.detach().requires_grad_()
        # Autograd would bypass the tap if a view were changed in place, so it must not see one.
        tapped: Tensor = torch.ops.aten._unsafe_view(output, output.shape)
        followed = [pair for pair in formulas if self.follows(pair[0])]
        self._taps.append(_Tap(get_gradient_edge(tapped), followed, input, input._version))
        return tapped

    def backward(self, loss: Tensor) -> tuple[dict[Tensor, list[Term]], set[Tensor]]:
        """Each parameter's terms, and the parameters that they do not fully account for.

        Rules use detached parameters, so a gradient that reaches a real one went past them.
        """
        taps, self._taps = self._taps, []
        wanted: list[Any] = [*self._parameters, *(tap.edge for tap in taps)]
        gradients = iter(torch.autograd.grad(loss, wanted, allow_unused=True) if wanted else ())
        missed = {parameter for parameter in self._parameters if next(gradients) is not None}
        terms: dict[Tensor, list[Term]] = defaultdict(list)
        for tap, gradient in zip(taps, gradients, strict=True):
            for parameter, formula in tap.formulas if gradient is not None else ():
                terms[parameter].append(partial(formula, gradient))
                if tap.input._version != tap.version:
                    missed.add(parameter)
        return terms, missed
