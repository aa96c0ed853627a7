"""A linear support vector machine, with the objective of scikit-learn's `LinearSVC`."""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import Classifier, from_logits, outputs
from fedmarker.methods.linear_loss import Gradient, LossGradient, design
from fedmarker.methods.logistic_solver import EXACT, Problem, Solver, allowance, null_model
from fedmarker.methods.method import Fit
from fedmarker.methods.quasi_newton import DenseCurvature, Descent, Penalty
from fedmarker.methods.view import Floats, Frame, Step

_TINY = 1e-9
_USUAL_SLOPE, _LEAST_SLOPE = 2.5, 1e-3
_CALIBRATION_ROUNDS = 30
_CALIBRATED = 2e-3
"""The mean score is then this near to the prevalence."""


class HingeGradient(LossGradient):
    kind = "hinge_gradient"
    releases = "A support vector machine's loss and gradient, summed over the training patients."
    intercept_penalised = True

    @staticmethod
    def curvature(outputs: int) -> Floats:
        return 2 * np.eye(outputs)

    @staticmethod
    def intercepts(counts: Floats) -> Floats:
        intercepts: Floats = 2 * counts[-outputs(len(counts)) :] / counts.sum() - 1
        return intercepts

    def losses(self, decisions: Floats, labels: Array) -> tuple[Floats, Floats]:
        classes = np.arange(decisions.shape[1]) + (decisions.shape[1] == 1)
        signs = 2.0 * (labels == classes[:, None]) - 1
        short = np.maximum(1 - signs * decisions, 0)
        return np.square(short).sum(axis=1), -2 * signs * short


class Margin(Step):
    kind = "linear_svm"
    weights: Array
    """The intercepts, then a row for each column."""
    slope: float
    offsets: Array

    def decisions(self, frame: Frame) -> Floats:
        decisions: Floats = design(frame) @ self.weights
        return decisions

    def apply(self, frame: Frame) -> Floats:
        return from_logits(self.decisions(frame) * self.slope + self.offsets)


class LinearSvm(Classifier):
    C: float = Field(1.0, gt=0)

    async def fit(self, fit: Fit) -> Fit:
        solver = Solver(fit, [Problem(Penalty(l2=1 / self.C))], HingeGradient)
        await solver.solve(EXACT / max(self.C, 1))
        return fit.then(await _calibrated(fit, solver.weights.reshape(1 + len(fit.columns), -1)))

    def allowance(self) -> Allowance:
        return {**allowance(HingeGradient), Gradient: _CALIBRATION_ROUNDS}

    def describe(self) -> str:
        return f"Linear support vector machine, C = {self.C:g}"


async def _calibrated(fit: Fit, weights: Floats) -> Margin:
    """Platt's scaling: the logistic regression whose weights are a multiple of the machine's."""
    size, outputs = max(float(np.linalg.norm(weights[1:])), _TINY), weights.shape[1]
    direction, null = weights[1:].ravel() / size, null_model(fit)[:outputs]
    # The penalty is that of `logistic`'s default, and keeps separated classes' odds finite.
    curvature = DenseCurvature(np.eye(outputs + 1) * fit.patients / 4)
    descent = Descent(np.append(null, _USUAL_SLOPE * size), Penalty(l2=1), curvature, outputs)
    for _ in range(_CALIBRATION_ROUNDS):
        trial = np.append(descent.trial[:-1], descent.trial[-1] * direction)
        ((total,),) = await fit.federation.sum(Gradient(view=fit.view, weights=trial[None]))
        slope = total[1 + outputs :] @ direction
        descent.observe(total[0], np.append(total[1 : 1 + outputs], slope))
        if descent.residual < _CALIBRATED * fit.patients:
            break
    slope = max(descent.weights[-1] / size, _LEAST_SLOPE)
    return Margin(weights=weights, slope=slope, offsets=descent.weights[:-1] - slope * weights[0])
