"""Logistic regression, with scikit-learn's objective and option names."""

import numpy as np
from pydantic import Field
from scipy.special import expit, softmax

from fedmarker.federation.task import Allowance
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.linear_loss import design
from fedmarker.methods.logistic_solver import ALLOWANCE, EXACT, Problem, Solver
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.perceptron import NoisedGradient, Perceptron, mean_gradient
from fedmarker.methods.quasi_newton import Penalty
from fedmarker.methods.view import Floats, Frame, Step
from fedmarker.privacy.settings import Privacy

_PRIVATE_STEPS = 30
_MOMENTUM = 0.5


class Probability(Step):
    kind = "logistic"
    weights: Array
    """The intercept, then a weight for each column."""

    def apply(self, frame: Frame) -> Floats:
        probabilities: Floats = expit(design(frame) @ self.weights[:, None])
        return probabilities


class Multinomial(Step):
    kind = "multinomial"
    weights: Array
    """Each class's intercept, then a row for each column."""

    def apply(self, frame: Frame) -> Floats:
        probabilities: Floats = softmax(design(frame) @ self.weights, axis=1)
        return probabilities


class Logistic(Classifier):
    C: float = Field(1.0, gt=0)
    l1_ratio: float = Field(0.0, ge=0, le=1)
    max_iter: int | None = Field(None, ge=1, le=2000)
    """A private fit's rounds. Any other goes on until it has converged."""

    @property
    def penalty(self) -> Penalty:
        return Penalty(l1=self.l1_ratio / self.C, l2=(1 - self.l1_ratio) / self.C)

    def private(self, privacy: Privacy) -> Method:
        steps = self.max_iter or _PRIVATE_STEPS
        return _PrivateLogistic(logistic=self, steps=steps, clip_norm=privacy.clip_norm)

    async def fit(self, fit: Fit) -> Fit:
        solver = Solver(fit, [Problem(self.penalty)])
        await solver.solve(EXACT)
        if fit.view.classes > 2:
            return fit.then(Multinomial(weights=solver.weights.reshape(-1, fit.view.classes)))
        return fit.then(Probability(weights=solver.weights[0]))

    def allowance(self) -> Allowance:
        return ALLOWANCE

    def describe(self) -> str:
        penalty = {0.0: "L2", 1.0: "L1"}.get(self.l1_ratio, f"elastic-net ({self.l1_ratio:g} L1)")
        return f"Logistic regression with an {penalty} penalty, C = {self.C:g}"


class _PrivateLogistic(Method):
    """Proximal gradient descent with Nesterov's momentum. The last quarter's steps are averaged."""

    logistic: Logistic
    steps: int
    clip_norm: float

    async def fit(self, fit: Fit) -> Fit:
        size, penalty = 1 + len(fit.columns), self.logistic.penalty
        penalised = (np.arange(size) > 0) / fit.patients
        path = [
            np.append(np.log(fit.class_counts[1] / fit.class_counts[0]), np.zeros(size - 1))
        ] * 2
        for _ in range(self.steps):
            ahead = path[-1] + _MOMENTUM * (path[-1] - path[-2])
            gradient, noise = await mean_gradient(fit, Perceptron(weights=ahead), self.clip_norm)
            # Stable even if all columns are alike, and all steps' noise adds about 1 to a logit.
            rate = min(6 / size, (1 - _MOMENTUM) / (noise * (self.steps * size) ** 0.5))
            moved = ahead - rate * gradient
            sizes = np.maximum(np.abs(moved) - rate * penalty.l1 * penalised, 0)
            path.append(np.sign(moved) * sizes / (1 + rate * penalty.l2 * penalised))
        return fit.then(Probability(weights=np.mean(path[-self.steps // 4 :], axis=0)))

    def allowance(self) -> Allowance:
        return {NoisedGradient: self.steps}

    def describe(self) -> str:
        return f"{self.logistic.describe()}, in {self.steps} steps on clipped, noised gradients"
