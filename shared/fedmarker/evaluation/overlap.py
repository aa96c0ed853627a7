"""Which overlapping groups can be counted, so that no sum or difference is of a few patients.

If some combination of the groups' indicators is zero outside a set of patients, the leverages of
those patients, in a regression on the indicators, add up to at least 1. So no combination singles
out fewer than `min_cell` as long as the `min_cell` - 1 largest leverages add up to less.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Members = NDArray[np.bool_]
K = TypeVar("K")

_TOLERANCE = 1e-9


def releasable(groups: Mapping[K, Members], labels: NDArray[np.int8], min_cell: int) -> set[K]:
    """Each in turn is taken if it is safe in every class, with the totals and those before it."""
    classes = [labels == label for label in np.unique(labels)]
    if any(own.sum() < min_cell for own in classes):
        return set()
    bases = [np.full((own.sum(), 1), own.sum() ** -0.5) for own in classes]
    taken = set()
    for key, members in groups.items():
        wider = [_with(basis, members[own]) for basis, own in zip(bases, classes, strict=True)]
        leverages = (np.sort((basis**2).sum(axis=1))[::-1] for basis in wider)
        if members.any() and all(own[: min_cell - 1].sum() < 1 - _TOLERANCE for own in leverages):
            bases = wider
            taken.add(key)
    return taken


def _with(basis: NDArray[np.float64], members: Members) -> NDArray[np.float64]:
    """The orthonormal basis, extended to span the group's indicator."""
    rest = members - basis @ (members @ basis)
    length = np.linalg.norm(rest)
    return np.column_stack([basis, rest / length]) if length**2 > _TOLERANCE else basis
