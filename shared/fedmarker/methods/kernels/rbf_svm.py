"""An SVM with a Gaussian kernel, which libsvm fits to the weighted prototypes."""

from itertools import combinations
from typing import Annotated, Literal

import numpy as np
import scipy
from pydantic import Field
from scipy.special import expit, softmax

from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import as_scores
from fedmarker.methods.kernels.prototypes import OnPrototypes, prototypes
from fedmarker.methods.kernels.rbf import rbf
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Floats, Frame, Step

_SLOPE = 2.0
"""Log odds for a unit of margin. One fitted to the SVM's own training points would be too steep."""
_FLAT = 1e-9


class Margins(Step):
    kind = "rbf_svm"
    points: Array
    gamma: Array
    duals: Array
    """Support vectors x pairs of classes."""
    intercepts: Array
    offsets: Array
    """Of each pair's log odds."""
    classes: int = Field(ge=2)

    def decisions(self, values: Floats) -> Floats:
        """For each pair of classes, in favour of the later one."""
        decisions: Floats = rbf(values, self.points, self.gamma) @ self.duals + self.intercepts
        return decisions

    def apply(self, frame: Frame) -> Floats:
        logits = _SLOPE * self.decisions(frame.values) + self.offsets
        against = np.zeros((len(logits), self.classes))
        for logit, (a, b) in zip(logits.T, combinations(range(self.classes), 2), strict=True):
            against[:, a] = np.logaddexp(against[:, a], logit)
            against[:, b] = np.logaddexp(against[:, b], -logit)
        return as_scores(softmax(-against, axis=1))


class RbfSvm(OnPrototypes):
    C: float = Field(1.0, gt=0, le=1e6)
    gamma: Literal["scale", "auto"] | Annotated[float, Field(gt=0, le=1e6)] = "scale"
    scaling: Literal["z_score", "min_max"] = "z_score"
    tol: float = Field(1e-3, ge=1e-10, le=1)

    async def fit(self, fit: Fit) -> Fit:
        found, classes = await prototypes(fit), fit.view.classes
        gamma, weights = self._gamma(found.points), found.weights(fit)
        kernel = rbf(found.points, found.points, gamma)
        pairs = list(combinations(range(classes), 2))
        duals, (intercepts, offsets) = (
            np.zeros((len(kernel), len(pairs))),
            np.zeros((2, len(pairs))),
        )
        for pair, (a, b) in enumerate(pairs):
            rows = np.flatnonzero((found.labels == a) | (found.labels == b))
            own, later = kernel[np.ix_(rows, rows)], found.labels[rows] == b
            duals[rows, pair], intercepts[pair] = self._solve(own, later, weights[rows])
            decisions = own @ duals[rows, pair] + intercepts[pair]
            offsets[pair] = _offset(_SLOPE * decisions, later, weights[rows])
        support = duals.any(axis=1)
        return fit.then(
            Margins(
                points=found.points[support],
                gamma=gamma,
                duals=duals[support],
                intercepts=intercepts,
                offsets=offsets,
                classes=classes,
            )
        )

    def _gamma(self, points: Floats) -> Floats:
        """For each z-scored column. The kernel is blind to a shift, so scaling is all there is."""
        spans, variance = np.ones(points.shape[1]), 1.0
        if self.scaling == "min_max":
            spans = np.where((ranges := np.ptp(points, axis=0)) > _FLAT, ranges, 1.0)
            variance = np.mean(spans**-2) + np.var(points.min(axis=0) / spans)
        if isinstance(self.gamma, float):
            return self.gamma / spans**2
        return 1 / (len(spans) * (variance if self.gamma == "scale" else 1) * spans**2)

    def _solve(self, kernel: Floats, later: Array, weights: Floats) -> tuple[Floats, float]:
        from sklearn import config_context
        from sklearn.svm import SVC

        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(C=self.C, kernel="precomputed", tol=self.tol, random_state=0)
            svm.fit(kernel, later, sample_weight=weights)
        duals = np.zeros(len(kernel))
        duals[svm.support_] = svm.dual_coef_[0]
        return duals, svm.intercept_[0]

    def describe(self) -> str:
        scaled = ", inputs scaled to the prototypes' range" * (self.scaling == "min_max")
        return f"RBF SVM on prototypes, C = {self.C:g}, gamma = {self.gamma}{scaled}"


def _offset(logits: Floats, later: Array, weights: Floats) -> float:
    """That which makes the mean probability the prevalence."""
    reach = np.abs(logits).max() + 30
    root = scipy.optimize.brentq(lambda x: weights @ (expit(logits + x) - later), -reach, reach)
    return float(root)
