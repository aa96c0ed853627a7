"""A linear support vector machine, with the objective of scikit-learn's `LinearSVC`."""

import numpy as np
from pydantic import Field
from scipy.special import expit, log_expit, softmax

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.linear_loss import LinearSum, LossGradient, design, outputs
from fedmarker.methods.logistic_solver import EXACT, Problem, Solver, allowance
from fedmarker.methods.method import Fit
from fedmarker.methods.quasi_newton import Penalty
from fedmarker.methods.view import Floats, Frame, Step

_TINY = 1e-9


def _members(labels: Array, outputs: int) -> Array:
    """Outputs x patients. An output stands for its class against the rest."""
    members: Array = labels == (np.arange(outputs)[:, None] if outputs > 1 else [[1]])
    return members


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
        signs = 2.0 * _members(labels, decisions.shape[1]) - 1
        short = np.maximum(1 - signs * decisions, 0)
        return np.square(short).sum(axis=1), -2 * signs * short


class DecisionMoments(LinearSum):
    kind = "decision_moments"
    releases = (
        "A support vector machine's decision values, summed over each class of the training "
        "patients, and their squares, summed over all."
    )

    def over(self, frame: Frame) -> Sums:
        (decisions,) = self.decisions(frame)[1]
        own = decisions * _members(frame.labels, len(decisions))
        return (np.array([own, decisions - own, decisions**2]) @ frame.weights,)


class Margin(Step):
    kind = "linear_svm"
    weights: Array
    """The intercepts, then a row for each column."""
    slopes: Array
    offsets: Array

    def decisions(self, frame: Frame) -> Floats:
        decisions: Floats = design(frame) @ self.weights
        return decisions

    def apply(self, frame: Frame) -> Floats:
        logits = self.decisions(frame) * self.slopes + self.offsets
        scores: Floats = expit(logits) if logits.shape[1] == 1 else softmax(log_expit(logits), 1)
        return scores


class LinearSvm(Classifier):
    C: float = Field(1.0, gt=0)

    async def fit(self, fit: Fit) -> Fit:
        solver = Solver(fit, [Problem(Penalty(l2=1 / self.C))], HingeGradient)
        await solver.solve(EXACT / max(self.C, 1))
        task = DecisionMoments(view=fit.view, weights=solver.weights)
        (moments,) = await fit.federation.sum(task)
        slopes, offsets = _calibration(moments, fit.class_counts)
        weights = solver.weights.reshape(-1, len(slopes))
        return fit.then(Margin(weights=weights, slopes=slopes, offsets=offsets))

    def allowance(self) -> Allowance:
        return {**allowance(HingeGradient), DecisionMoments: 1}

    def describe(self) -> str:
        return f"Linear support vector machine, C = {self.C:g}"


def _calibration(moments: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The log odds if decision values were normal, with one variance, in a class and the rest."""
    patients, own = counts.sum(), counts[-moments.shape[1] :]
    rest = patients - own
    high, low = moments[0] / own, moments[1] / rest
    variance = (moments[2] - own * high**2 - rest * low**2) / patients
    gap = np.maximum(high - low, _TINY)
    # As with Platt's targets, separated classes give odds of about their size, not infinite ones.
    steepest = np.log((own + 1) * (rest + 1)) / gap
    slopes = np.minimum(gap / np.maximum(variance, _TINY), steepest)
    return slopes, np.log(own / rest) - slopes * (high + low) / 2
