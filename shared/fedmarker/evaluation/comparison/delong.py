"""Several AUCs of the same patients, and their paired tests (DeLong et al. 1988)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from scipy.special import ndtr

from fedmarker.evaluation.auc import Z_95, Auc, influences, stratified_auc
from fedmarker.evaluation.comparison.results import Difference
from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats

_ROUNDING = 1e-12


class PairedAucs(Message):
    names: tuple[str, ...]
    values: Array
    covariance: Array
    n: int
    pairs: int
    disjoint_pairs: int

    @classmethod
    def of(cls, held: HeldOut, scores: Mapping[str, Floats], min_cell: int) -> Self | None:
        """Each has a row for each of `held`'s patients. None if a class has too few of them."""
        strata, labels = held.strata(), held.known().labels
        smallest = np.bincount(labels, minlength=max(2, held.scores.shape[1])).min()
        if smallest < min_cell or (counted := stratified_auc(strata)) is None:
            return None
        scored = (held.model_copy(update={"scores": own}).strata() for own in scores.values())
        values, parts = zip(*filter(None, map(influences, scored)), strict=True)
        covariance = np.zeros((len(values), len(values)))
        for stratum, part in zip(strata, zip(*parts, strict=True), strict=True):
            for label in np.unique(stratum.labels):
                own = np.array(part)[:, stratum.labels == label]
                size = own.shape[1]
                # As in `delong_variance`, a lone patient's spread is taken about the whole AUC.
                covariance += size * np.cov(own) if size > 1 else own @ own.T
        return cls(
            names=tuple(scores),
            values=np.array(values),
            covariance=covariance,
            n=len(labels),
            pairs=counted.pairs,
            disjoint_pairs=counted.disjoint_pairs,
        )

    @classmethod
    def combine(cls, sites: Sequence[Self]) -> Self | None:
        """The entries that all have, with each site weighted by its pairs."""
        if not sites:
            return None
        names = tuple(name for name in sites[0].names if all(name in s.names for s in sites))
        pairs = sum(site.pairs for site in sites)
        values, covariance = np.zeros(len(names)), np.zeros((len(names), len(names)))
        for site in sites:
            places = [site.names.index(name) for name in names]
            values += site.values[places] * site.pairs
            covariance += site.covariance[np.ix_(places, places)] * (site.pairs / pairs) ** 2
        return cls(
            names=names,
            values=values / pairs,
            covariance=covariance,
            n=sum(site.n for site in sites),
            pairs=pairs,
            disjoint_pairs=sum(site.disjoint_pairs for site in sites),
        )

    def reversed(self, name: str) -> Self:
        """As if that entry's scores had the other sign."""
        turned = np.array([own == name for own in self.names])
        signs = np.where(turned, -1, 1)
        values, covariance = turned + signs * self.values, self.covariance * np.outer(signs, signs)
        return self.model_copy(update={"values": values, "covariance": covariance})

    def estimate(self, name: str) -> Estimate:
        place = self.names.index(name)
        return Auc(
            value=self.values[place],
            variance=self.covariance[place, place],
            pairs=self.pairs,
            disjoint_pairs=self.disjoint_pairs,
        ).estimate()

    def difference(self, first: str, second: str) -> Difference:
        contrast = np.array([(name == first) - (name == second) for name in self.names])
        value, variance = contrast @ self.values, contrast @ self.covariance @ contrast
        if variance <= _ROUNDING * (contrast**2 @ self.covariance.diagonal()):
            same = abs(value) < _ROUNDING
            return Difference(value=0, ci=(0, 0), z=0, p=1) if same else Difference(value=value)
        error = np.sqrt(variance)
        reach, z = Z_95 * error, value / error
        ci = (max(value - reach, -1), min(value + reach, 1))
        return Difference(value=value, ci=ci, z=z, p=2 * ndtr(-abs(z)))


def adjust_by_holm(family: Iterable[Difference]) -> None:
    """Fills in `p_holm` (Holm 1979)."""
    tests = sorted(((own.p, own) for own in family if own.p is not None), key=lambda test: test[0])
    adjusted = 0.0
    for rank, (p, difference) in enumerate(tests):
        difference.p_holm = adjusted = min(1.0, max(adjusted, p * (len(tests) - rank)))
