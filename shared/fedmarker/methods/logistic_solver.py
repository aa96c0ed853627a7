"""Penalised logistic regressions on one view, solved side by side from summed gradients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fedmarker.errors import LocalError
from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.method import Fit
from fedmarker.methods.quasi_newton import DenseCurvature, Descent, LimitedCurvature, Penalty
from fedmarker.methods.view import FittingSum, Floats, Frame

NO_FOLD = -1
EXACT = 1e-7
"""The residual slope at which probabilities agree with any other exact solver's to 1e-6."""

_MAX_ROUNDS = 1500
_BATCH = 100
"""With an L1 penalty and many columns, this many of them join the search at a time."""
_MAX_DENSE = 500


def design(frame: Frame) -> Floats:
    return np.column_stack([np.ones(len(frame.values)), frame.values])


def log_losses(logits: Floats, frame: Frame) -> Floats:
    losses: Floats = np.logaddexp(0, np.where(frame.labels == 1, -logits, logits))
    return losses


class Gram(FittingSum):
    kind = "gram"
    releases = "The products of each pair of selected inputs, summed over the training patients."
    columns: Array

    def over(self, frame: Frame) -> Sums:
        selected = design(frame)[:, self.columns]
        return (selected.T @ selected,)


class Gradient(FittingSum):
    kind = "logistic_gradient"
    releases = "A logistic model's loss and gradient, summed over the training patients."
    columns: Array
    weights: Array
    left_out: Array
    """For each row of `weights`, the inner fold that it must not see."""

    def over(self, frame: Frame) -> Sums:
        selected = design(frame)[:, self.columns]
        logits = self.weights @ selected.T
        used = frame.folds != self.left_out[:, None]
        losses = log_losses(logits, frame).sum(axis=1, where=used)
        return losses, ((expit(logits) - frame.labels) * used) @ selected


ALLOWANCE: Allowance = {Gram: 50, Gradient: _MAX_ROUNDS + 1}


@dataclass(frozen=True)
class Problem:
    penalty: Penalty
    left_out: int = NO_FOLD


class Solver:
    def __init__(self, fit: Fit, problems: Sequence[Problem]) -> None:
        self._fit = fit
        self._problems = list(problems)
        self._rounds = 0
        self._all = np.arange(len(fit.columns) + 1)
        sparse = any(problem.penalty.l1 for problem in problems)
        self._columns = self._all[:1] if sparse and len(fit.columns) > _BATCH else self._all
        self._dense = sparse or len(self._all) < min(fit.patients, _MAX_DENSE)
        self._descents: list[Descent] = []
        self.weights = np.tile(null_model(fit), (len(problems), 1))
        """A row for each problem: the intercept, then a weight for each column."""

    def narrow(self, index: int) -> None:
        """Go on with one problem only."""
        self._problems, self._descents = [self._problems[index]], [self._descents[index]]
        self.weights = self.weights[[index]]

    async def solve(self, tolerance: float) -> None:
        while True:
            if not self._descents:
                await self._start()
            await self._descend(tolerance)
            if not await self._widen(tolerance):
                return

    async def _start(self) -> None:
        width, patients = len(self._columns), self._fit.patients
        gram = await self._gram() if self._dense else np.empty(0)
        self._descents = [
            Descent(
                weights[self._columns],
                problem.penalty,
                DenseCurvature(gram / 4) if self._dense else LimitedCurvature(patients * width / 4),
            )
            for problem, weights in zip(self._problems, self.weights, strict=True)
        ]

    async def _gram(self) -> Floats:
        """As far as it may leave the sites. Other z-scores are taken to be uncorrelated."""
        fit = self._fit
        gram = fit.patients * np.eye(len(self._columns))
        # Two splits' matrices differ by one fold's, in which a sparse column's line can be one
        # patient's row. And with as many columns as patients, it gives the span of their rows.
        safe = np.flatnonzero([not c or not fit.columns[c - 1].sparse for c in self._columns])
        if 1 < len(safe) < fit.patients:
            task = Gram(view=fit.view, columns=self._columns[safe])
            (gram[np.ix_(safe, safe)],) = await fit.federation.sum(task)
        return gram

    async def _descend(self, tolerance: float) -> None:
        descents = self._descents
        while unsolved := [i for i, descent in enumerate(descents) if descent.residual > tolerance]:
            trials = np.array([descents[index].trial for index in unsolved])
            losses, gradients = await self._gradient(self._columns, trials, unsolved)
            for index, loss, gradient in zip(unsolved, losses, gradients, strict=True):
                descents[index].observe(loss, gradient)
        self.weights[:, self._columns] = [descent.weights for descent in descents]

    async def _widen(self, tolerance: float) -> bool:
        """Bring in the columns that would leave zero. Returns whether there were any."""
        if len(self._columns) == len(self._all):
            return False
        _, gradients = await self._gradient(self._all, self.weights, range(len(self.weights)))
        l1 = np.array([[problem.penalty.l1] for problem in self._problems])
        excess = (np.abs(gradients) - l1).max(axis=0)
        excess[self._columns] = 0
        entering = np.argsort(-excess, kind="stable")[: min(_BATCH, (excess > tolerance).sum())]
        if len(entering):
            self._columns, self._descents = np.union1d(self._columns, entering), []
        return bool(len(entering))

    async def _gradient(self, columns: Array, weights: Floats, problems: Sequence[int]) -> Sums:
        self._rounds += 1
        if self._rounds > _MAX_ROUNDS:
            raise LocalError(
                "not_converged",
                f"Model {self._fit.view.model} did not converge in {_MAX_ROUNDS} rounds. "
                "Lower `C`, or select fewer features first.",
            )
        left_out = np.array([self._problems[index].left_out for index in problems])
        return await self._fit.federation.sum(
            Gradient(view=self._fit.view, columns=columns, weights=weights, left_out=left_out)
        )


def null_model(fit: Fit) -> Floats:
    """The weights that give every patient the training prevalence."""
    negatives, positives = fit.class_counts
    return np.append(np.log(positives / negatives), np.zeros(len(fit.columns)))
