"""A site's scores as group means: the one release from which pooled figures and curves derive."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fedmarker.evaluation.auc import Auc, beaten
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats


class Groups(Message):
    """One class's patients in order of score, at least `min_cell` to a group."""

    means: Array
    sizes: Array

    @classmethod
    def of(cls, scores: Floats, min_cell: int) -> Self:
        groups = np.array_split(np.sort(scores), len(scores) // min_cell)
        means = [group.mean() for group in groups]
        return cls(means=np.array(means), sizes=np.array([len(group) for group in groups]))

    def scores(self) -> Floats:
        return np.repeat(self.means, self.sizes)


Histogram = tuple[Groups, Groups]
"""The negatives, then the positives."""


def _pool(histograms: Sequence[Histogram]) -> tuple[Floats, Floats]:
    low, high = (np.concatenate([h[label].scores() for h in histograms]) for label in (0, 1))
    return low, high


def pooled_auc(within: Auc, histograms: Sequence[Histogram]) -> float:
    """Pairs within a site count exactly; pairs across sites are compared by their groups' means."""
    low, high = _pool(histograms)
    grouped_within = sum(beaten(h[1].scores(), h[0].scores()).sum() for h in histograms)
    across = beaten(high, low).sum() - grouped_within
    return float((within.value * within.pairs + across) / (len(low) * len(high)))


def roc_curve(histograms: Sequence[Histogram]) -> list[tuple[float, float]]:
    low, high = _pool(histograms)
    cuts = np.unique(np.concatenate([low, high]))[::-1]
    rates = [1 - np.searchsorted(np.sort(scores), cuts) / len(scores) for scores in (low, high)]
    return [(0.0, 0.0), *zip(rates[0].tolist(), rates[1].tolist(), strict=True)]
