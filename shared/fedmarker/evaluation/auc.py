"""The AUC within strata, with DeLong's variance (DeLong, DeLong and Clarke-Pearson 1988)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

from fedmarker.evaluation.estimate import Estimate
from fedmarker.federation.wire import Message
from fedmarker.methods.view import Floats

_TAIL = 0.025
Z_95 = float(ndtri(1 - _TAIL))


def logit_interval(share: float, variance: float) -> tuple[float, float]:
    """95 %, for a share strictly between 0 and 1."""
    reach = Z_95 * np.sqrt(variance) / (share * (1 - share))
    return float(expit(logit(share) - reach)), float(expit(logit(share) + reach))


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
        return logit_interval(self.value, self.variance)

    def estimate(self) -> Estimate:
        return Estimate(value=self.value, ci=self.interval())


def beaten(scores: Floats, others: Floats) -> Floats:
    """For each score, how many of the others are lower. A tie counts half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, "right")) / 2


class Stratum(NamedTuple):
    """Patients who are compared with each other."""

    scores: Floats
    """A column for the positive class, or one for each class."""
    labels: NDArray[np.int8]

    @classmethod
    def of(cls, negatives: Floats, positives: Floats) -> Self:
        labels = np.repeat(np.arange(2, dtype=np.int8), [len(negatives), len(positives)])
        return cls(np.concatenate([negatives, positives])[:, None], labels)

    def members(self) -> NDArray[np.bool_]:
        """For each column of scores, who is of its class."""
        columns = self.scores.shape[1]
        own: NDArray[np.bool_] = self.labels == (np.arange(columns) + (columns == 1))[:, None]
        return own


def wins_and_pairs(stratum: Stratum) -> NDArray[np.int64]:
    """For each column of scores, its pairs in the right order and all its pairs, in halves."""
    columns = zip(stratum.scores.T, stratum.members(), strict=True)
    sides = ((scores[own], scores[~own]) for scores, own in columns)
    counts = [(2 * beaten(high, low).sum(), 2 * len(high) * len(low)) for high, low in sides]
    return np.array(counts, np.int64).T


def influences(strata: Sequence[Stratum]) -> tuple[float, list[Floats]] | None:
    """The AUC, and each patient's part in its error. None if some class has no pair."""
    wins, pairs = sum(map(wins_and_pairs, strata), np.zeros((2, 1))) / 2
    if not pairs.all():
        return None
    parts = []
    for stratum in strata:
        part = np.zeros(len(stratum.labels))
        columns = zip(stratum.scores.T, stratum.members(), wins / pairs, pairs, strict=True)
        for scores, own, auc, total in columns:
            high, low = scores[own], scores[~own]
            part[own] += (beaten(high, low) - auc * len(low)) / total
            part[~own] += ((1 - auc) * len(high) - beaten(low, high)) / total
        parts.append(part / len(pairs))
    return float(np.mean(wins / pairs)), parts


def delong_variance(strata: Sequence[Stratum], parts: Sequence[Floats]) -> float:
    variance = 0.0
    for stratum, part in zip(strata, parts, strict=True):
        for label in np.unique(stratum.labels):
            own = part[stratum.labels == label]
            # A lone patient has no spread within the stratum, so it is taken about the whole AUC.
            variance += len(own) * own.var(ddof=1) if len(own) > 1 else own[0] ** 2
    return variance


def stratified_auc(strata: Sequence[Stratum]) -> Auc | None:
    """With several classes, the mean of each one's against the rest."""
    if not (found := influences(strata)):
        return None
    members = np.array([stratum.members().sum(axis=1) for stratum in strata])
    others = np.array([[len(stratum.labels)] for stratum in strata]) - members
    return Auc(
        value=found[0],
        variance=delong_variance(strata, found[1]),
        pairs=int((members * others).sum()),
        disjoint_pairs=int(np.minimum(members, others).sum(axis=0).min()),
    )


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
