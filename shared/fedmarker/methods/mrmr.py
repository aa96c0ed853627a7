"""Minimum redundancy, maximum relevance (Peng, Long and Ding 2005), from summed count tables."""

import numpy as np
from pydantic import Field
from scipy.special import xlogy

from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame

CUTS = (-0.5, 0.5)
"""Z-scores are cut into low, middle and high here."""

_LOOK_AHEAD = 4
"""Tables come for this many of the best candidates at once, as the next choice is often one."""

_TIE_DECIMALS = 12


def _levels(frame: Frame) -> Floats:
    """One-hot levels: patients x columns x 3."""
    one_hot: Floats = np.eye(len(CUTS) + 1)[np.digitize(frame.values, CUTS)]
    return one_hot


class CountByClass(FittingSum):
    kind = "count_by_class"
    releases = "For each input, how many training patients of each class are low, middle or high."

    def over(self, frame: Frame) -> Sums:
        classes = np.eye(2)[frame.labels]
        return (np.tensordot(_levels(frame), classes, (0, 0)).astype(np.int32),)


class CountPairs(FittingSum):
    kind = "count_pairs"
    releases = (
        "For a candidate input and each other input, how many training patients are low, middle "
        "or high on both."
    )
    columns: tuple[int, ...] = Field(max_length=_LOOK_AHEAD)

    def over(self, frame: Frame) -> Sums:
        levels = _levels(frame)
        counts = np.tensordot(levels[:, self.columns], levels, (0, 0))
        return (counts.transpose(0, 2, 1, 3).astype(np.int32),)


def mutual_information(counts: Floats) -> Floats:
    """Of each table in the last two axes, in nats."""
    joint = counts / counts.sum(axis=(-2, -1), keepdims=True)
    rows, columns = joint.sum(axis=-1), joint.sum(axis=-2)
    information: Floats = (
        xlogy(joint, joint).sum(axis=(-2, -1))
        - xlogy(rows, rows).sum(axis=-1)
        - xlogy(columns, columns).sum(axis=-1)
    )
    return information


class Mrmr(Method):
    shorthand = "features"
    features: int = Field(20, ge=1, le=2000)

    async def fit(self, fit: Fit) -> Fit:
        if len(fit.columns) <= self.features:
            return fit
        (counts,) = await fit.federation.sum(CountByClass(view=fit.view))
        relevance = mutual_information(counts)
        redundancy = np.zeros_like(relevance)
        shared: dict[int, Floats] = {}
        chosen: list[int] = []
        while True:
            merit = (relevance - redundancy / max(len(chosen), 1)).round(_TIE_DECIMALS)
            merit[chosen] = -np.inf
            ranked = np.argsort(-merit, kind="stable").tolist()
            chosen.append(ranked[0])
            if len(chosen) == self.features:
                return fit.keep(chosen)
            if ranked[0] not in shared:
                wanted = tuple(column for column in ranked if column not in shared)[:_LOOK_AHEAD]
                (counts,) = await fit.federation.sum(CountPairs(view=fit.view, columns=wanted))
                shared.update(zip(wanted, mutual_information(counts), strict=True))
            redundancy += shared[ranked[0]]

    def allowance(self) -> Allowance:
        return {CountByClass: 1, CountPairs: self.features}

    def describe(self) -> str:
        return f"mRMR to at most {self.features} features"
