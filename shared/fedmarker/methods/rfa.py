"""Recursive feature addition: as many of the ranked columns as the inner folds favour."""

from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.linear_loss import InnerLoss
from fedmarker.methods.logistic_solver import ALLOWANCE, ROUGH, Problem, Solver
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.quasi_newton import Penalty


class Rfa(Method):
    shorthand = "features"
    features: int = Field(20, ge=1, le=100)
    """The most that are tried."""
    C: float = Field(1.0, gt=0)
    """Of the logistic regressions that judge them."""

    @property
    def uses_inner_folds(self) -> bool:
        return True

    async def fit(self, fit: Fit) -> Fit:
        most, penalty = min(self.features, len(fit.columns)), Penalty(l2=1 / self.C)
        counts = range(1, most + 1)
        problems = [Problem(penalty, fold, count) for fold in fit.inner_folds for count in counts]
        solver = Solver(fit.keep(range(most)) if most < len(fit.columns) else fit, problems)
        await solver.solve(ROUGH)
        losses = (await solver.held_out_losses()).reshape(-1, most).sum(axis=0)
        return fit.keep(range(counts[losses.argmin()]))

    def allowance(self) -> Allowance:
        return {**ALLOWANCE, InnerLoss: 1}

    def describe(self) -> str:
        return f"Up to {self.features} features in rank order, their number chosen in inner folds"
