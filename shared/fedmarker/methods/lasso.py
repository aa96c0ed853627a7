"""LASSO selection: the columns that an L1 logistic regression leaves non-zero."""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.logistic_solver import (
    ALLOWANCE,
    EXACT,
    NO_FOLD,
    Gradient,
    Problem,
    Solver,
    design,
    log_losses,
    null_model,
)
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.quasi_newton import Penalty
from fedmarker.methods.view import FittingSum, Frame

PATH = np.geomspace(1, 0.02, 11)[1:]
"""The penalties tried, as shares of the weakest one that selects nothing."""

_ROUGH = 1e-3
"""Inner fits only rank the penalties."""


class InnerLoss(FittingSum):
    kind = "inner_loss"
    releases = "A logistic model's loss, summed over one fold of the training patients."
    weights: Array
    folds: Array

    def over(self, frame: Frame) -> Sums:
        losses = log_losses(self.weights @ design(frame).T, frame)
        return (losses.sum(axis=1, where=frame.folds == self.folds[:, None]),)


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
        return fit.keep(np.flatnonzero(solver.weights[0, 1:]))

    def allowance(self) -> Allowance:
        return {**ALLOWANCE, InnerLoss: 1}

    def describe(self) -> str:
        return f"LASSO, C = {self.C:g}" if self.C else "LASSO, its penalty chosen in inner folds"


async def _tune(fit: Fit) -> Solver:
    """Fit every penalty on every inner fold, and on all of them, and go on with the best."""
    null = null_model(fit)
    columns, left_out = np.arange(len(null)), np.array([NO_FOLD])
    task = Gradient(view=fit.view, columns=columns, weights=null[None], left_out=left_out)
    _, gradient = await fit.federation.sum(task)
    path = np.abs(gradient[0, 1:]).max() * PATH
    folds = (NO_FOLD, *fit.inner_folds)
    solver = Solver(fit, [Problem(Penalty(l1=l1), fold) for fold in folds for l1 in path])
    await solver.solve(_ROUGH)
    inner = InnerLoss(
        view=fit.view,
        weights=solver.weights[len(path) :],
        folds=np.repeat(fit.inner_folds, len(path)),
    )
    (losses,) = await fit.federation.sum(inner)
    solver.narrow(int(losses.reshape(-1, len(path)).sum(axis=0).argmin()))
    return solver
