"""Logistic regression, with scikit-learn's objective and option names."""

from pydantic import Field
from scipy.special import expit

from fedmarker.federation.task import Allowance
from fedmarker.federation.wire import Array
from fedmarker.methods.logistic_solver import ALLOWANCE, EXACT, Problem, Solver, design
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.quasi_newton import Penalty
from fedmarker.methods.view import Floats, Frame, Step


class Probability(Step):
    kind = "logistic"
    weights: Array
    """The intercept, then a weight for each column."""

    def apply(self, frame: Frame) -> Floats:
        probabilities: Floats = expit(design(frame) @ self.weights[:, None])
        return probabilities


class Logistic(Method):
    C: float = Field(1.0, gt=0)
    l1_ratio: float = Field(0.0, ge=0, le=1)

    async def fit(self, fit: Fit) -> Fit:
        penalty = Penalty(l1=self.l1_ratio / self.C, l2=(1 - self.l1_ratio) / self.C)
        solver = Solver(fit, [Problem(penalty)])
        await solver.solve(EXACT)
        return fit.then(Probability(weights=solver.weights[0]))

    def allowance(self) -> Allowance:
        return ALLOWANCE

    def describe(self) -> str:
        penalty = {0.0: "L2", 1.0: "L1"}.get(self.l1_ratio, f"elastic-net ({self.l1_ratio:g} L1)")
        return f"Logistic regression with an {penalty} penalty, C = {self.C:g}"
