"""Gaussian naive Bayes, from each class's count, sum and sum of squares."""

from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import softmax

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import Classifier, as_scores
from fedmarker.methods.kernels.once import once, steps_key
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Floats, Frame, Step


class SumClasses(FittingSum):
    kind = "sum_classes"
    releases = "For each class, its training patients' number, and sum and squares of each input."

    def over(self, frame: Frame) -> Sums:
        # Class weights are equal within a class, so they only change the priors.
        members = frame.labels == np.arange(self.view.classes)[:, None]
        return members.sum(axis=1), members @ frame.values, members @ np.square(frame.values)


class Moments(NamedTuple):
    """A row for each class."""

    counts: Array
    means: Floats
    variances: Floats


async def class_moments(fit: Fit) -> Moments:
    view = fit.view
    key = ("moments", steps_key(fit), view.balance and view.balance.content_key)
    counts, sums, squares = await once(fit, key, lambda: fit.federation.sum(SumClasses(view=view)))
    counts = np.maximum(counts, 1)[:, None]
    means = sums / counts
    return Moments(counts, means, np.maximum(squares / counts - means**2, 0))


class Gaussians(Step):
    kind = "class_gaussians"
    means: Array
    precisions: Array
    """Classes x columns. 0 for those in `linked`."""
    linked: Array
    """The columns that may be correlated."""
    whitening: Array
    """Classes x linked x linked."""
    factors: Array
    """Each class's log prior, less half its covariance's log determinant."""

    def apply(self, frame: Frame) -> Floats:
        offsets = frame.values - self.means[:, None]
        squares = (np.square(offsets) * self.precisions[:, None]).sum(axis=2)
        squares += np.square(offsets[:, :, self.linked] @ self.whitening).sum(axis=2)
        logits = self.factors - squares.T / 2
        return as_scores(softmax(logits, axis=1))


def log_priors(fit: Fit) -> Floats:
    priors: Floats = np.log(np.maximum(fit.class_counts / fit.class_counts.sum(), 1e-300))
    return priors


class NaiveBayes(Classifier):
    var_smoothing: float = Field(1e-9, ge=1e-12, le=1e6)

    async def fit(self, fit: Fit) -> Fit:
        counts, means, variances = await class_moments(fit)
        shares = counts / counts.sum()
        overall = (shares * (variances + (means - (shares * means).sum(axis=0)) ** 2)).sum(axis=0)
        variances = variances + self.var_smoothing * overall.max()
        return fit.then(
            Gaussians(
                means=means,
                precisions=1 / variances,
                linked=np.zeros(0, np.int32),
                whitening=np.zeros((len(means), 0, 0)),
                factors=log_priors(fit) - np.log(variances).sum(axis=1) / 2,
            )
        )

    def allowance(self) -> Allowance:
        return {SumClasses: 1}

    def describe(self) -> str:
        return "Gaussian naive Bayes"
