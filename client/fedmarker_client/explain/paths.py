"""The integral of a score's gradient along the straight path from a baseline to a patient."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from fedmarker.methods.view import Floats

BATCH_VOXELS = 2**17
_NODES = 6
_TOLERANCE = 0.01
_MOST_HALVINGS = 6


class _Stretch(NamedTuple):
    start: float
    stop: float
    shares: tuple[Tensor, ...]
    missed: float
    """Their sum, less the change in score."""


def integrate(
    score: Callable[..., Tensor], inputs: Sequence[Tensor], baselines: Sequence[Tensor]
) -> list[Floats]:
    """Each input's shares, of one patient.

    A confident network's score jumps within a short stretch, so the worst one is halved until the
    shares add up.
    """

    def at(place: float) -> tuple[Tensor, ...]:
        return tuple(torch.lerp(a, b, place)[None] for a, b in zip(baselines, inputs, strict=True))

    def over(start: float, stop: float) -> _Stretch:
        shares, missed = IntegratedGradients(score).attribute(
            at(stop),
            at(start),
            n_steps=_NODES,
            internal_batch_size=max(1, BATCH_VOXELS // inputs[0].numel()),
            return_convergence_delta=True,
        )
        return _Stretch(start, stop, tuple(own[0].detach() for own in shares), missed.item())

    stretches = [over(0, 1)]
    for _ in range(_MOST_HALVINGS):
        if sum(abs(each.missed) for each in stretches) < _TOLERANCE:
            break
        *stretches, worst = sorted(stretches, key=lambda each: abs(each.missed))
        middle = (worst.start + worst.stop) / 2
        stretches += [over(worst.start, middle), over(middle, worst.stop)]
    by_input = zip(*(each.shares for each in stretches), strict=True)
    return [np.asarray(torch.stack(parts).sum(0).cpu(), np.float64) for parts in by_input]
