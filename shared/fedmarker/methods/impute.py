"""Missing numbers get the training mean."""

from dataclasses import replace

import numpy as np

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame, Step


class CountObserved(FittingSum):
    kind = "count_observed"
    releases = "For each input, how many training patients have a value, and how many 0, 1 or 2."

    def over(self, frame: Frame) -> Sums:
        codes = [(frame.values == code).sum(axis=0) for code in (0, 1, 2)]
        return np.isfinite(frame.values).sum(axis=0), np.array(codes)


class SumValues(FittingSum):
    kind = "sum_values"
    releases = "For each input, its sum over the training patients."

    def over(self, frame: Frame) -> Sums:
        return (frame.values.sum(axis=0, where=np.isfinite(frame.values)),)


class Fill(Step):
    kind = "fill"
    means: Array

    def apply(self, frame: Frame) -> Floats:
        return np.where(np.isfinite(frame.values), frame.values, self.means)


class Impute(Method):
    async def fit(self, fit: Fit) -> Fit:
        # Counts first: a sum over a column that one patient has, or alone differs in, is theirs.
        observed, codes = await fit.federation.sum(CountObserved(view=fit.view))
        others = observed - codes.max(axis=0)
        marks = zip(fit.columns, (2 * others <= fit.patients).tolist(), strict=True)
        fit = replace(fit, columns=tuple(column._replace(sparse=mark) for column, mark in marks))
        few = f"fewer than {fit.min_cell} training patients"
        unknown, rare = observed < fit.min_cell, (others > 0) & (others < fit.min_cell)
        fit = fit.drop(unknown, f"known for {few}").drop(rare[~unknown], f"differs in {few}")
        (total,) = await fit.federation.sum(SumValues(view=fit.view))
        return fit.then(Fill(means=total / observed[~unknown & ~rare]))

    def allowance(self) -> Allowance:
        return {CountObserved: 1, SumValues: 1}

    def describe(self) -> str:
        return "Missing values replaced by the training mean"
