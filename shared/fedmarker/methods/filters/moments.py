"""The Fisher score and the t score, from each class's sums and sums of squares."""

import numpy as np

from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.filters.ranking import Univariate
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Floats, Frame

_NO_SPREAD = 1e-12
"""Below it, the variance of z-scores is rounding error."""


class SumPowersByClass(FittingSum):
    kind = "sum_powers_by_class"
    releases = "For each input, its sum and sum of squares over each class's training patients."

    def over(self, frame: Frame) -> Sums:
        members = (frame.labels == np.arange(self.view.classes)[:, None]).astype(np.float64)
        sizes = members.sum(axis=1, keepdims=True)
        return sizes, members @ frame.values, members @ np.square(frame.values)


def _mean_and_variance(sizes: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
    mean = sums / sizes
    return mean, np.maximum(squares / sizes - mean**2, _NO_SPREAD)


class _ClassMoments(Univariate):
    async def _sums(self, fit: Fit) -> list[Floats]:
        """Of the classes that have patients."""
        totals = await fit.federation.sum(SumPowersByClass(view=fit.view))
        return [total[totals[0][:, 0] > 0] for total in totals]

    def allowance(self) -> Allowance:
        return {SumPowersByClass: 1}


class FisherScore(_ClassMoments):
    """The variance between classes over that within them. It ranks as ANOVA's F does."""

    title = "Fisher score"

    async def scores(self, fit: Fit) -> Floats:
        sizes, sums, squares = await self._sums(fit)
        mean, variance = _mean_and_variance(sizes, sums, squares)
        between = sizes * (mean - sums.sum(axis=0) / sizes.sum()) ** 2
        scores: Floats = between.sum(axis=0) / (sizes * variance).sum(axis=0)
        return scores


class TScore(_ClassMoments):
    """Welch's t with population variances, for the class that differs most from the rest."""

    title = "t score"

    async def scores(self, fit: Fit) -> Floats:
        own = await self._sums(fit)
        rest = [total.sum(axis=0) - total for total in own]
        (mean, variance), (others, spread) = _mean_and_variance(*own), _mean_and_variance(*rest)
        t = np.abs(mean - others) / np.sqrt(variance / own[0] + spread / rest[0])
        scores: Floats = t.max(axis=0)
        return scores
