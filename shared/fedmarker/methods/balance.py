"""Class weights and SMOTE (Chawla et al. 2002). They act on a fit's training patients alone."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.neighbours import nearest
from fedmarker.methods.view import Balance, FittingSum, Frame


def balanced(frame: Frame, balance: Balance, min_cell: int, rng: np.random.Generator) -> Frame:
    """A site adds no rows for a class of which it has, or would add, fewer than `min_cell`."""
    if balance.neighbours is None:
        return replace(frame, weights=balance.factors[frame.labels])
    origins, values = [np.arange(len(frame.values))], [frame.values]
    for label, factor in enumerate(balance.factors):
        rows = np.flatnonzero(frame.labels == label)
        rows = rows[np.lexsort(frame.values[rows].T[:3])]  # whatever the table's order
        count = round(len(rows) * (factor - 1))
        if len(rows) < max(2, min_cell) or count < min_cell:
            continue
        own = frame.values[rows]
        near, _ = nearest(own, own, min(balance.neighbours, len(own) - 1), own=np.arange(len(own)))
        start = np.resize(rng.permutation(len(own)), count)
        end = near[start, rng.integers(near.shape[1], size=count)]
        values.append(own[start] + rng.random((count, 1)) * (own[end] - own[start]))
        origins.append(rows[start])
    resampled = frame.take(np.concatenate(origins))
    real = np.arange(len(resampled.values)) < len(frame.values)
    return replace(resampled, values=np.concatenate(values), real=real)


def _with(fit: Fit, balance: Balance) -> Fit:
    return replace(fit, view=fit.view.model_copy(update={"balance": balance}))


class Reweight(Method):
    async def fit(self, fit: Fit) -> Fit:
        factors = fit.class_counts.mean() / fit.class_counts
        return replace(
            _with(fit, Balance(factors=factors)), class_counts=fit.class_counts * factors
        )

    def allowance(self) -> Allowance:
        return {}

    def describe(self) -> str:
        return "Classes weighted equally"


class CountResampled(FittingSum):
    kind = "count_resampled"
    releases = "How many training rows each class has after SMOTE."

    def over(self, frame: Frame) -> Sums:
        return (np.bincount(frame.labels, minlength=self.view.classes),)


class Smote(Method):
    shorthand = "k_neighbors"
    k_neighbors: int = Field(5, ge=1, le=100)

    async def fit(self, fit: Fit) -> Fit:
        factors = fit.class_counts.max() / fit.class_counts
        fit = _with(fit, Balance(factors=factors, neighbours=self.k_neighbors))
        (counts,) = await fit.federation.sum(CountResampled(view=fit.view))
        return replace(fit, class_counts=counts)

    def allowance(self) -> Allowance:
        return {CountResampled: 1}

    def describe(self) -> str:
        return f"SMOTE within each site, with {self.k_neighbors} neighbours"
