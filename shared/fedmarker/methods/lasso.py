"""LASSO selection: the columns that an L1 logistic regression leaves non-zero."""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.classifier import outputs
from fedmarker.methods.linear_loss import NO_FOLD, Gradient, InnerLoss
from fedmarker.methods.logistic_solver import ALLOWANCE, EXACT, ROUGH, Problem, Solver, null_model
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.quasi_newton import Penalty
from fedmarker.methods.view import Floats

PATH = np.geomspace(1, 0.02, 11)[1:]
"""The penalties tried, as shares of the weakest one that selects nothing."""

_LARGE = 1000
"""With more patients and more columns than this, the weakest penalties let in thousands."""
_ROUGH_SHARE = 1e-3


class Lasso(Method):
    C: float | None = Field(None, gt=0)
    """The inverse of the penalty. Without it, the one with the lowest inner-fold log loss."""

    @property
    def uses_inner_folds(self) -> bool:
        return self.C is None

    async def fit(self, fit: Fit) -> Fit:
        if not fit.columns:
            return fit
        solver = Solver(fit, [Problem(Penalty(l1=1 / self.C))]) if self.C else await _tune(fit)
        await solver.solve(EXACT)
        weights = solver.weights.reshape(1 + len(fit.columns), -1)
        return fit.keep(np.flatnonzero(weights[1:].any(axis=1)))

    def allowance(self) -> Allowance:
        return {**ALLOWANCE, InnerLoss: len(PATH)}

    def describe(self) -> str:
        return f"LASSO, C = {self.C:g}" if self.C else "LASSO, its penalty chosen in inner folds"


async def _tune(fit: Fit) -> Solver:
    """Fit every penalty on every inner fold, and on all of them, and go on with the best."""
    null = Gradient(view=fit.view, weights=null_model(fit)[None])
    (totals,) = await fit.federation.sum(null)
    path = np.abs(totals[0, 1 + outputs(fit.view.classes) :]).max() * PATH
    folds = (NO_FOLD, *fit.inner_folds)
    if min(fit.real_counts.sum(), len(fit.columns)) > _LARGE:
        return await _walk(fit, path)
    solver = Solver(fit, [Problem(Penalty(l1=l1), fold) for fold in folds for l1 in path])
    await solver.solve(ROUGH)
    losses = await solver.held_out_losses()
    solver.narrow(int(losses.reshape(-1, len(path)).sum(axis=0).argmin()))
    return solver


async def _walk(fit: Fit, path: Floats) -> Solver:
    """Weaken the penalty a step at a time, until the inner folds' loss stops falling."""
    best, lowest = Penalty(l1=path[0]), np.inf
    solver = Solver(fit, [Problem(best, fold) for fold in fit.inner_folds])
    for l1 in path:
        solver.penalise(Penalty(l1=l1))
        await solver.solve(_ROUGH_SHARE * l1)
        if (loss := (await solver.held_out_losses()).sum()) >= lowest:
            break
        best, lowest = Penalty(l1=l1), loss
    return Solver(fit, [Problem(best)])
