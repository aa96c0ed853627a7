"""Count tables of z-scores that are cut into low, middle and high.

The last two axes of each table are a column's level and the column.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.federation.task import Sums
from fedmarker.methods.view import FittingSum, Frame, Step

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

CUTS = (-0.5, 0.5)
LEVELS = 3
LOOK_AHEAD = 4
"""Tables come for this many of the best candidates at once, as the next choice is often one."""

_BLOCK_VALUES = 2**18
"""So many levels are made floats at a time, and stay in the processor's cache."""


class _Cut(Step):
    """To -1, 0 or 1, a byte each."""

    kind = "three_levels"

    def apply(self, frame: Frame) -> NDArray[Any]:
        return (frame.values >= CUTS[1]).view(np.int8) - (frame.values < CUTS[0]).view(np.int8)


_CUT = _Cut()


def _count(levels: NDArray[Any], groups: NDArray[np.bool_]) -> NDArray[np.int32]:
    """A table for each group, which is marked along the last axis of `groups`."""
    shape, (patients, columns) = groups.shape[:-1], levels.shape
    members = groups.reshape(np.prod(shape), patients).astype(np.float32)
    sizes = members.sum(axis=1, keepdims=True)
    counts = np.empty((len(members), LEVELS, columns), np.int32)
    width = max(1, _BLOCK_VALUES // max(patients, 1))
    for start in range(0, columns, width):
        block, own = (
            levels[:, start : start + width].astype(np.float32),
            np.s_[start : start + width],
        )
        lean, outer = members @ block, members @ np.abs(block)
        counts[:, 0, own] = (outer - lean) / 2
        counts[:, 1, own] = sizes - outer
        counts[:, 2, own] = (outer + lean) / 2
    return counts.reshape(*shape, LEVELS, columns)


class _LevelSum(FittingSum):
    """Its frame holds levels, which the site caches like any step's result."""

    def run(self, site: "SiteData") -> Sums:
        return self.over(site.training(self.view.with_steps(*self.view.steps, _CUT)))

    def _classes(self, frame: Frame) -> NDArray[np.bool_]:
        marks: NDArray[np.bool_] = frame.labels == np.arange(self.view.classes)[:, None]
        return marks


class CountByClass(_LevelSum):
    kind = "count_by_class"
    releases = "For each input, how many training patients of each class are low, middle or high."

    def over(self, frame: Frame) -> Sums:
        return (_count(frame.values, self._classes(frame)),)


class CountPairs(_LevelSum):
    """Its axes begin with the candidate, the candidate's level, and the classes as one."""

    kind = "count_pairs"
    releases = (
        "For a candidate input and each other input, how many training patients are low, middle "
        "or high on both."
    )
    columns: tuple[int, ...] = Field(max_length=LOOK_AHEAD)

    def over(self, frame: Frame) -> Sums:
        return (_count(frame.values, self._groups(frame)),)

    def _groups(self, frame: Frame) -> NDArray[np.bool_]:
        candidates = frame.values[:, self.columns].T
        marks: NDArray[np.bool_] = candidates[:, None, None] == np.arange(-1, 2)[:, None, None]
        return marks


class CountPairsByClass(CountPairs):
    kind = "count_pairs_by_class"
    releases = (
        "For a candidate input and each other input, how many training patients of each class are "
        "low, middle or high on both."
    )

    def _groups(self, frame: Frame) -> NDArray[np.bool_]:
        return super()._groups(frame) & self._classes(frame)
