"""Harrell's C-index within strata, with the infinitesimal jackknife's variance."""

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.auc import logit_interval
from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.survival.follow_up import FollowUp
from fedmarker.methods.view import Floats

SUMS = 5


def _later(order: NDArray[np.intp], ranks: NDArray[np.intp], counted: NDArray[np.bool_]) -> Floats:
    """For each patient, how many counted ones are later with a lower rank, and how many are later.

    An equal rank counts half. Each pair is met at the highest bit in which their orders differ.
    """
    found, width = np.zeros((2, len(order))), int(ranks.max()) + 1
    for bit in range(int(order.max()).bit_length()):
        late, block = (order >> bit) & 1 == 1, (order >> (bit + 1)) * width
        others, start = np.sort((block + ranks)[late & counted]), block[~late]
        own = start + ranks[~late]
        first, below, through, last = np.searchsorted(others, [start, own, own + 1, start + width])
        found[:, ~late] += (below + through) / 2 - first, last - first
    return found


def concordance_sums(patients: FollowUp) -> Floats:
    """Over patients, of w, p, ww, wp and pp: w is a patient's concordant pairs, and p all of them.

    A pair is an event and someone who outlived it. One censored at the same time did.
    """
    sums = np.zeros(SUMS)
    for split in np.unique(patients.splits):
        own = patients.splits == split
        events = patients.events[own]
        order = 2 * np.unique(patients.times[own], return_inverse=True)[1] + ~events
        ranks = np.unique(patients.scores[own], return_inverse=True)[1]
        as_first = _later(order, ranks, np.ones_like(events)) * events
        wins, pairs = as_first + _later(order.max() - order, ranks.max() - ranks, events)
        sums += wins.sum(), pairs.sum(), wins @ wins, wins @ pairs, pairs @ pairs
    return sums


def c_index(sums: Floats) -> Estimate | None:
    """The interval is on the logit scale."""
    wins, pairs, wins_squared, product, pairs_squared = sums
    if not pairs:
        return None
    value = wins / pairs
    spread = wins_squared - 2 * value * product + value**2 * pairs_squared
    if value in (0, 1) or spread <= 1e-12 * pairs_squared:
        return Estimate(value=value)
    # Each pair was counted for both its patients.
    return Estimate(value=value, ci=logit_interval(value, spread / (pairs / 2) ** 2))
