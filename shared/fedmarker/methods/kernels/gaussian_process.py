"""A Gaussian process with a fixed RBF kernel, by Laplace's approximation on the prototypes.

These are algorithms 3.1 and 3.2 of Rasmussen and Williams (2006), with each prototype's likelihood
counted once for each of its patients. scikit-learn's classifier takes no such weights.
"""

import numpy as np
import scipy
from pydantic import Field
from scipy.special import erf, expit

from fedmarker.federation.wire import Array
from fedmarker.methods.kernels.prototypes import OnPrototypes, prototypes
from fedmarker.methods.kernels.rbf import rbf
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Floats, Frame, Step

_MAX_STEPS = 100
_SETTLED = 1e-8
# Williams and Barber's (1998) five error functions for the logistic one, as scikit-learn has them.
_RATES = np.array([[0.41], [0.4], [0.37], [0.44], [0.39]])
_SHARES = np.array([-1854.8214151, 3516.89893646, 221.29346712, 128.12323805, -2010.49422654])


def _factor(kernel: Floats, roots: Floats) -> Floats:
    matrix = np.eye(len(kernel)) + roots[:, None] * kernel * roots
    lower: Floats = scipy.linalg.cholesky(matrix, lower=True, check_finite=False)
    return lower


class Posterior(Step):
    kind = "gaussian_process"
    points: Array
    gamma: float
    slopes: Array
    """Of the log likelihood at the mode: a row for the positive class, or for each of several."""
    roots: Array
    """The square roots of its curvatures."""

    def apply(self, frame: Frame) -> Floats:
        kernel = rbf(self.points, self.points, self.gamma)
        cross = rbf(self.points, frame.values, self.gamma)
        columns = []
        for slopes, roots in zip(self.slopes, self.roots, strict=True):
            lower = _factor(kernel, roots)
            seen = scipy.linalg.solve_triangular(
                lower, roots[:, None] * cross, lower=True, check_finite=False
            )
            variance = 1 - np.square(seen).sum(axis=0)
            terms = erf(_RATES * (slopes @ cross) / np.sqrt(1 + 2 * variance * _RATES**2))
            # Not a matrix product: its rounding depends on the rows, and the shares magnify it.
            columns.append((_SHARES[:, None] * (1 + terms)).sum(axis=0) / 2)
        scores: Floats = np.column_stack(columns).clip(1e-12, 1)
        return scores / scores.sum(axis=1, keepdims=True) if len(columns) > 1 else scores


def _mode(kernel: Floats, members: Array, weights: Floats) -> tuple[Floats, Floats]:
    latent = np.zeros(len(kernel))
    for _ in range(_MAX_STEPS):
        shares = expit(latent)
        slopes, roots = weights * (members - shares), np.sqrt(weights * shares * (1 - shares))
        target = roots**2 * latent + slopes
        lower = _factor(kernel, roots)
        pull = scipy.linalg.cho_solve((lower, True), roots * (kernel @ target), check_finite=False)
        latent, before = kernel @ (target - roots * pull), latent
        if np.abs(latent - before).max() < _SETTLED:
            break
    return slopes, roots


class GaussianProcess(OnPrototypes):
    shorthand = "length_scale"
    length_scale: float | None = Field(None, ge=1e-3, le=1e6)
    """In SDs. Without it, the square root of the number of columns."""

    async def fit(self, fit: Fit) -> Fit:
        found, classes = await prototypes(fit), fit.view.classes
        gamma = 0.5 / (self.length_scale**2 if self.length_scale else len(fit.columns))
        kernel, weights = rbf(found.points, found.points, gamma), found.weights(fit)
        labels = range(classes) if classes > 2 else [1]
        modes = np.array([_mode(kernel, found.labels == label, weights) for label in labels])
        return fit.then(
            Posterior(points=found.points, gamma=gamma, slopes=modes[:, 0], roots=modes[:, 1])
        )

    def describe(self) -> str:
        scale = f" of length scale {self.length_scale:g}" if self.length_scale else ""
        return f"Gaussian process on prototypes, with an RBF kernel{scale}"
