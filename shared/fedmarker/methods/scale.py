"""Z-scores from the training mean and population SD."""

import numpy as np
from numpy.typing import NDArray

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.impute import SumValues
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame, Step

_NOISE = 1e-12


def is_constant(sd: Floats, mean: Floats, patients: int) -> NDArray[np.bool_]:
    """Whether the SD is no more than the rounding error of a constant's sum, or of a zero."""
    return sd <= np.maximum(patients * np.finfo(np.float64).eps * np.abs(mean), _NOISE)


class SumSquares(FittingSum):
    kind = "sum_squares"
    releases = "For each input, its sum of squares over the training patients."
    centre: Array

    def over(self, frame: Frame) -> Sums:
        deviations = frame.values - self.centre
        return (np.square(deviations, out=deviations).sum(axis=0),)


class Standardize(Step):
    kind = "standardize"
    mean: Array
    sd: Array

    def apply(self, frame: Frame) -> Floats:
        values: Floats = frame.values - self.mean
        values /= self.sd
        return values


class ZScore(Method):
    async def fit(self, fit: Fit) -> Fit:
        # Two rounds: squares about the mean keep their digits for a feature near 1e13.
        (total,) = await fit.federation.sum(SumValues(view=fit.view))
        mean = total / fit.patients
        (squares,) = await fit.federation.sum(SumSquares(view=fit.view, centre=mean))
        sd = np.sqrt(squares / fit.patients)
        constant = is_constant(sd, mean, fit.patients)
        fit = fit.drop(constant, "constant in the training patients")
        return fit.then(Standardize(mean=mean[~constant], sd=sd[~constant]))

    def allowance(self) -> Allowance:
        return {SumValues: 1, SumSquares: 1}

    def describe(self) -> str:
        return "Z-scores from the training mean and SD"
