"""What a site releases for the curves: counts of events and of censored patients, in intervals.

Every count is 0 or at least `min_cell`. Events and censorings are merged apart, so that a scarcity
of one does not blur the other; the numbers at risk are sums of these counts.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.survival.follow_up import FollowUp
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats

Counts = NDArray[np.int64]
_STEPS_PER_SCALE = 10
_STEPS = 60


def round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(value)) if value > 0 else 0
    return next(size for m in (1, 2, 5, 10) if (size := float(f"{m}e{power}")) >= value)


def multiples(step: float, most: int) -> Floats:
    return np.array([float(f"{step * count:.6g}") for count in range(most + 1)])


def _merge(counts: Counts, min_cell: int) -> Counts | None:
    """Where runs of columns end, so that no row's sum over a run is small. None if a whole row is.

    A run never closes empty. So all its patients may have been in its last column, and the place
    where it closes does not betray a small count before it.
    """

    def small(sums: Counts) -> bool:
        return bool(((sums > 0) & (sums < min_cell)).any())

    if small(counts.sum(axis=1)):
        return None
    ends, start = [], 0
    for end in range(1, counts.shape[1]):
        run, rest = counts[:, start:end].sum(axis=1), counts[:, end:].sum(axis=1)
        # The last run stays open, or its end would bound the longest time.
        if run.any() and rest.any() and not small(run) and not small(rest):
            ends.append(start := end)
    return np.array([*ends, counts.shape[1]])


def _sums(counts: Counts, ends: Counts) -> Counts:
    return np.add.reduceat(counts, np.r_[0, ends[:-1]], axis=1)


class Cells(Message):
    ends: Array
    """For each interval, the place in the grid at which it ends. The last one has no end."""
    counts: Array
    """A row for those called negative, and one for those called positive."""

    @classmethod
    def of(cls, counts: Counts, min_cell: int) -> Self | None:
        if min_cell == 1:
            return cls(ends=np.arange(counts.shape[1]) + 1, counts=counts)
        # The first merging is the same for all models. If they cut time in places of their own,
        # one model's totals less another's would leave small counts.
        common = _merge(counts.sum(axis=0, keepdims=True), min_cell)
        if common is None or (own := _merge(_sums(counts, common), min_cell)) is None:
            return None
        return cls(ends=common[own - 1], counts=_sums(counts, common[own - 1]))


class LifeTable(Message):
    times: Array
    """Each starts a step of the grid. At `min_cell: 1` they are the patients' own."""
    scale: float
    """The mean follow-up, rounded up."""
    events: Cells
    censored: Cells

    @classmethod
    def of(cls, patients: FollowUp, grid: Sequence[float], min_cell: int) -> Self | None:
        """None if a group has some events or censorings, but too few."""
        if len(patients.times) < min_cell:
            return None
        scale = round_up(float(patients.times.mean()))
        if min_cell == 1:
            times = np.union1d(0.0, patients.times)
        else:
            times = np.union1d(0.0, grid) if grid else multiples(scale / _STEPS_PER_SCALE, _STEPS)
        counts = np.zeros((2, 2, len(times)), np.int64)
        steps = np.searchsorted(times, patients.times, "right") - 1
        np.add.at(counts, (patients.events.astype(int), patients.positive.astype(int), steps), 1)
        censored, events = (Cells.of(kind, min_cell) for kind in counts)
        if censored is None or events is None:
            return None
        return cls(times=times, scale=scale, events=events, censored=censored)
