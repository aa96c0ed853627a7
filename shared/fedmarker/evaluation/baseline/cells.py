"""What a site shows of one column. Each class's size is taken to be known to the reader."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fedmarker.evaluation.histogram import Groups
from fedmarker.federation.wire import Message
from fedmarker.methods.view import Floats

MAX_GROUPS = 25


class Cell(Message):
    """Of one class's patients, or of all."""

    missing: int = 0
    withheld: int = 0
    counts: dict[str, int] = {}  # noqa: RUF012
    groups: Groups | None = None
    squares: float = 0
    """The sum of squared distances from the mean."""


def level_cells(classes: Sequence[Sequence[str]], min_cell: int) -> tuple[Cell, ...]:
    """Levels with a small count in any class are merged, in all classes, with the missing ones too.

    The merged count follows from the class's size, so further levels join it until it is not small.
    """
    counters = [Counter(own) for own in classes]
    levels = sorted(set().union(*counters))
    table = np.array([[own[level] for own in counters] for level in levels], np.int64)
    table = table.reshape(len(levels), len(classes))
    merged = np.asarray(((table > 0) & (table < min_cell)).any(axis=1))
    while True:
        rest = table[merged].sum(axis=0)
        helping = ~merged & table[:, (rest > 0) & (rest < min_cell)].any(axis=1)
        if not helping.any():
            break
        merged[np.flatnonzero(helping)[table[helping].sum(axis=1).argmin()]] = True
    shown = [level for level, hidden in zip(levels, merged, strict=True) if not hidden]
    return tuple(
        Cell(
            missing=own[""] if "" in shown else 0,
            withheld=int(withheld),
            counts={level: own[level] for level in shown if level},
        )
        for own, withheld in zip(counters, rest, strict=True)
    )


def number_cell(values: Floats, min_cell: int) -> Cell:
    """`values` come in an order that has nothing to do with them.

    A few missing ones are merged with at least `min_cell` known ones, always to the same total.
    """
    known = values[~np.isnan(values)]
    missing, withheld = len(values) - len(known), 0
    # If 1 were the only small count, merging would itself give it away.
    few = range(1, max(min_cell, 3) if min_cell > 1 else 1)
    if missing in few:
        withheld = min(2 * min_cell, len(values))
        known, missing = known[withheld - missing :], 0
    if len(known) in few or (withheld and not len(known)):
        return Cell(withheld=len(values))
    if not len(known):
        return Cell(missing=missing)
    size = max(min_cell, math.ceil(len(known) / MAX_GROUPS)) if min_cell > 1 else 1
    return Cell(
        missing=missing,
        withheld=withheld,
        groups=Groups.of(known[:, None], size),
        squares=float(np.square(known - known.mean()).sum()),
    )
