"""The chi-square score and the Gini index, from counts on a grid that all sites share."""

import numpy as np

from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.filters.levels import LEVELS, CountByClass
from fedmarker.methods.filters.ranking import Univariate
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Floats, Frame

GRID = np.linspace(-2, 2, 17)
"""Gini's cuts, in z-scores. They stop short of the tails, where they would locate an extreme."""


class ChiSquare(Univariate):
    """scikit-learn's `chi2` of the levels 0, 1 and 2."""

    title = "Chi-square score"

    async def scores(self, fit: Fit) -> Floats:
        (counts,) = await fit.federation.sum(CountByClass(view=fit.view))
        observed, sizes = np.arange(LEVELS) @ counts, counts.sum(axis=1)
        expected = sizes / sizes.sum(axis=0) * observed.sum(axis=0)
        scores: Floats = ((observed - expected) ** 2 / np.where(expected, expected, 1)).sum(axis=0)
        return scores

    def allowance(self) -> Allowance:
        return {CountByClass: 1}


class CountBelowCuts(FittingSum):
    kind = "count_below_cuts"
    releases = (
        "For each input, how many training patients of each class lie below each of 17 fixed "
        "z-scores from -2 to 2."
    )

    def over(self, frame: Frame) -> Sums:
        classes = (frame.values[frame.labels == label] for label in range(self.view.classes))
        below = [[(own < cut).sum(axis=0) for cut in (*GRID, np.inf)] for own in classes]
        return (np.array(below, np.int32),)


class Gini(Univariate):
    """The impurity that is left after a column's best cut."""

    title = "Gini index"

    async def scores(self, fit: Fit) -> Floats:
        (counts,) = await fit.federation.sum(CountBelowCuts(view=fit.view))
        below, everyone = counts.astype(np.float64), counts[:, -1:]
        left, right = (
            np.square(side).sum(axis=0) / np.maximum(side.sum(axis=0), 1)
            for side in (below, everyone - below)
        )
        purity: Floats = (left + right).max(axis=0) / everyone[..., 0].sum()
        return purity

    def allowance(self) -> Allowance:
        return {CountBelowCuts: 1}
