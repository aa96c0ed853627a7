"""The AUC within strata, with DeLong's variance (DeLong, DeLong and Clarke-Pearson 1988)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtri

from fedmarker.federation.wire import Message
from fedmarker.methods.view import Floats

_TAIL = 0.025


class Auc(Message):
    value: float
    variance: float
    pairs: int
    """Positive-negative pairs compared."""
    disjoint_pairs: int
    """How many of them can be formed without using a patient twice."""

    def interval(self) -> tuple[float, float]:
        """95 %, on the logit scale."""
        if self.value in (0, 1):
            # DeLong's variance is 0 here. Disjoint pairs are independent trials that all agreed.
            bound = _TAIL ** (1 / self.disjoint_pairs)
            return (bound, 1.0) if self.value else (0.0, 1 - bound)
        reach = ndtri(1 - _TAIL) * np.sqrt(self.variance) / (self.value * (1 - self.value))
        return float(expit(logit(self.value) - reach)), float(expit(logit(self.value) + reach))


def beaten(scores: Floats, others: Floats) -> Floats:
    """For each score, how many of the others are lower. A tie counts half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2


def stratified_auc(strata: Sequence[tuple[Floats, Floats]]) -> Auc | None:
    """From each stratum's negative and positive scores. None if no stratum has both."""
    strata = [stratum for stratum in strata if all(map(len, stratum))]
    if not strata:
        return None
    placements = [
        (1 - beaten(low, high) / len(high), beaten(high, low) / len(low)) for low, high in strata
    ]
    pairs = sum(len(low) * len(high) for low, high in strata)
    value = sum(beaten(high, low).sum() for low, high in strata) / pairs
    variance = 0.0
    for stratum in placements:
        weight = len(stratum[0]) * len(stratum[1]) / pairs
        for side in stratum:
            # A lone patient has no spread within the stratum, so it is taken about the whole AUC.
            spread = side.var(ddof=1) if len(side) > 1 else (side[0] - value) ** 2
            variance += weight**2 * spread / len(side)
    disjoint = sum(min(map(len, stratum)) for stratum in strata)
    return Auc(value=value, variance=variance, pairs=pairs, disjoint_pairs=disjoint)


def combine(parts: Sequence[Auc]) -> Auc | None:
    """Of independent groups, each weighted by its pairs."""
    pairs = sum(part.pairs for part in parts)
    if not pairs:
        return None
    return Auc(
        value=sum(part.value * part.pairs for part in parts) / pairs,
        variance=sum(part.variance * part.pairs**2 for part in parts) / pairs**2,
        pairs=pairs,
        disjoint_pairs=sum(part.disjoint_pairs for part in parts),
    )
