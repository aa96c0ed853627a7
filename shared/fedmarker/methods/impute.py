"""Missing numbers get the training mean."""

import numpy as np

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame, Step


class CountObserved(FittingSum):
    kind = "count_observed"
    releases = "For each input, how many training patients have a value."

    def over(self, frame: Frame) -> Sums:
        return (np.isfinite(frame.values).sum(axis=0),)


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
        # Counts come first: the sum of a column that one patient has is that patient's value.
        (observed,) = await fit.federation.sum(CountObserved(view=fit.view))
        rare = observed < fit.min_cell
        fit = fit.drop(rare, f"known for fewer than {fit.min_cell} training patients")
        (total,) = await fit.federation.sum(SumValues(view=fit.view))
        return fit.then(Fill(means=total / observed[~rare]))

    def allowance(self) -> Allowance:
        return {CountObserved: 1, SumValues: 1}

    def describe(self) -> str:
        return "Missing values replaced by the training mean"
