"""A site's scores as group means: the one release from which pooled figures and curves derive."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedmarker.evaluation.auc import Auc, Stratum, stratified_auc
from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats


class Groups(Message):
    """One class's patients, with at least `min_cell` of similar scores to a group."""

    means: Array
    """A row for each group, with the scores' columns."""
    sizes: Array

    @classmethod
    def of(cls, scores: Floats, min_cell: int) -> Self:
        """Of no patients, or of at least `min_cell`."""
        if not len(scores):
            return cls(means=scores, sizes=np.zeros(0, np.int64))
        count = len(scores) // min_cell
        edges = np.arange(count + 1) * len(scores) // count
        ordered, starts, sizes = _in_order(scores, edges), edges[:-1], np.diff(edges)
        # Taken about a member, the mean of equal scores is that score, and ties stay ties.
        offsets = np.add.reduceat(ordered - ordered[starts].repeat(sizes, axis=0), starts)
        return cls(means=ordered[starts] + offsets / sizes[:, None], sizes=sizes)

    def scores(self) -> Floats:
        return np.repeat(self.means, self.sizes, axis=0)


def _in_order(scores: Floats, edges: NDArray[np.int64]) -> Floats:
    """Several columns are halved again and again, each part along its widest one."""
    if scores.shape[1] == 1:
        return np.sort(scores, axis=0)
    bounds = np.array([0, len(edges) - 1])
    while len(bounds) < len(edges):
        starts = edges[bounds[:-1]]
        widths = np.maximum.reduceat(scores, starts) - np.minimum.reduceat(scores, starts)
        part = np.repeat(np.arange(len(starts)), np.diff(edges[bounds]))
        along = scores[np.arange(len(scores)), widths.argmax(axis=1)[part]]
        scores = scores[np.lexsort((along, part))]
        bounds = np.union1d(bounds, (bounds[:-1] + bounds[1:]) // 2)
    return scores


Histogram = tuple[Groups, ...]
"""By class: of two, the negatives and then the positives."""


def histogram_of(patients: Stratum, classes: int, min_cell: int) -> Histogram:
    scores, labels = patients
    return tuple(Groups.of(scores[labels == label], min_cell) for label in range(classes))


def pool(histograms: Sequence[Histogram]) -> Stratum:
    """Every patient, with their group's mean for a score."""
    parts = [(label, groups.scores()) for each in histograms for label, groups in enumerate(each)]
    labels = [np.full(len(scores), label, np.int8) for label, scores in parts]
    return Stratum(np.concatenate([scores for _, scores in parts]), np.concatenate(labels))


def pooled_auc(sites: Sequence[tuple[Histogram, Auc | None]]) -> Auc | None:
    """Pairs are compared by their groups' means, unless a site's exact AUC covers all its own."""
    if not (pooled := stratified_auc([pool([histogram for histogram, _ in sites])])):
        return None
    value, variance = pooled.value, pooled.variance
    for histogram, exact in sites:
        grouped = stratified_auc([pool([histogram])]) if len(histogram) == 2 else None
        if exact and grouped and exact.pairs == grouped.pairs:
            value += (exact.value - grouped.value) * exact.pairs / pooled.pairs
            variance += (exact.variance - grouped.variance) * (exact.pairs / pooled.pairs) ** 2
    value = float(np.clip(round(value, 14), 0, 1))
    return pooled.model_copy(update={"value": value, "variance": max(variance, 0.0)})
