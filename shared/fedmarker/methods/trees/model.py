"""The public grid that all trees split on, and the one form in which they travel and are saved."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator
from scipy.special import ndtri

from fedmarker.errors import LocalError
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import from_logits
from fedmarker.methods.view import Floats, Frame, Step

Codes = NDArray[np.uint8]
Part = tuple[Any, Any, Any]
"""The columns, cuts and values of one or more trees."""

LEAF = -1
BINS = 32
EDGES = ndtri(np.arange(1, BINS) / BINS).round(2)
"""The normal distribution's quantiles. Saved models name them by index, so they never change."""


def gridded(values: Floats) -> Codes:
    return np.ascontiguousarray(np.searchsorted(EDGES, values), np.uint8)


class Trees(Step):
    """Trees whose leaves add up. Each node is followed by its left subtree, then by its right."""

    kind = "trees"
    columns: Array
    """For each node the column that it splits, or `LEAF`."""
    cuts: Array
    """For each node the last bin that goes left."""
    values: Array
    """A row for each leaf: the positive class's part, or each class's."""
    log_odds: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        form = [(array.dtype.name, array.ndim) for array in (self.columns, self.cuts, self.values)]
        if form != [("int32", 1), ("uint8", 1), ("float32", 2)]:
            raise ValueError("the trees' arrays are of the wrong type")
        if len(self.cuts) != len(self.columns):
            raise ValueError("the trees' arrays differ in length")
        return self

    @classmethod
    def of(cls, parts: Sequence[Part], *, log_odds: bool = False) -> Self:
        columns, cuts, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            columns=columns.astype(np.int32),
            cuts=cuts.astype(np.uint8),
            values=values.astype(np.float32),
            log_odds=log_odds,
        )

    def part(self, weight: float = 1.0) -> Part:
        return self.columns, self.cuts, self.values * weight

    def total(self, codes: Codes) -> Floats:
        from fedmarker.methods.trees.walks import add_leaves

        totals = np.zeros((len(codes), self.values.shape[1]))
        if not add_leaves(self.columns, self.cuts, self.values, codes, totals):
            raise LocalError("bad_trees", "The model's trees are damaged. Run the study again.")
        return totals

    def apply(self, frame: Frame) -> Floats:
        totals = self.total(gridded(frame.values))
        return from_logits(totals) if self.log_odds else totals.clip(0, 1)


def lone_leaf(value: Floats) -> Part:
    return [LEAF], [0], value[None]
