"""Penalised linear models on one view, solved side by side from summed gradients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.federation.task import Allowance
from fedmarker.federation.wire import Array
from fedmarker.methods.linear_loss import NO_FOLD, Gradient, Gram, InnerLoss, LossGradient
from fedmarker.methods.method import Fit
from fedmarker.methods.quasi_newton import DenseCurvature, Descent, LimitedCurvature, Penalty
from fedmarker.methods.view import Floats

EXACT = 1e-7
"""The residual slope at which probabilities agree with any other exact solver's to 1e-6."""
ROUGH = 1e-3
"""Enough for inner fits, which only rank candidates."""

MAX_ROUNDS = 1500
_BATCH = 100
"""With an L1 penalty and many columns, this many of them join the search at a time."""
_MAX_DENSE = 500
_MAX_GRAMS = 50


def allowance(loss: type[LossGradient]) -> Allowance:
    return {Gram: _MAX_GRAMS, loss: MAX_ROUNDS + 1}


ALLOWANCE = allowance(Gradient)


@dataclass(frozen=True)
class Problem:
    penalty: Penalty
    left_out: int = NO_FOLD
    first: int | None = None
    """With it, the model has only so many of the columns."""


class Solver:
    def __init__(
        self, fit: Fit, problems: Sequence[Problem], loss: type[LossGradient] = Gradient
    ) -> None:
        self._fit, self._loss = fit, loss
        self._problems = list(problems)
        self._rounds = self._grams = 0
        self._all = np.arange(len(fit.columns) + 1)
        self.weights = np.tile(null_model(fit, loss), (len(problems), 1))
        """A row for each problem: the intercept, then a weight for each column, by output."""
        size = self.weights.shape[1]
        self._outputs = size // len(self._all)
        sparse = any(problem.penalty.l1 for problem in problems)
        self._columns = self._all[:1] if sparse and len(fit.columns) > _BATCH else self._all
        self._dense = sparse or (len(self._all) < fit.real_counts.sum() and size < _MAX_DENSE)
        self._descents: list[Descent] = []

    def narrow(self, index: int) -> None:
        """Go on with one problem only."""
        self._problems, self._descents = [self._problems[index]], [self._descents[index]]
        self.weights = self.weights[[index]]

    def penalise(self, penalty: Penalty) -> None:
        """Go on from the present weights under another penalty."""
        self._problems = [replace(problem, penalty=penalty) for problem in self._problems]
        self._descents = []

    async def solve(self, tolerance: float) -> None:
        while True:
            if not self._descents:
                await self._start()
            await self._descend(tolerance)
            if not await self._widen(tolerance):
                return

    async def held_out_losses(self) -> Floats:
        """Each problem's log loss on the fold that it left out."""
        task = InnerLoss(
            view=self._fit.view,
            columns=self._named(self._columns),
            weights=self.weights[:, self._entries()],
            folds=np.array([problem.left_out for problem in self._problems]),
        )
        losses: Floats = (await self._fit.federation.sum(task))[0]
        return losses

    def _entries(self) -> Array:
        return np.ravel(self._columns[:, None] * self._outputs + np.arange(self._outputs))

    def _named(self, columns: Array) -> Array | None:
        return None if len(columns) == len(self._all) else columns

    async def _start(self) -> None:
        outputs, entries = self._outputs, self._entries()
        curvature = self._loss.curvature(outputs)
        bound = np.kron(await self._gram() if self._dense else [[]], curvature).astype(float)
        free = 0 if self._loss.intercept_penalised else outputs
        self._descents = []
        for problem, weights in zip(self._problems, self.weights, strict=True):
            size = len(entries) if problem.first is None else (1 + problem.first) * outputs
            model = (
                DenseCurvature(bound[:size, :size])
                if self._dense
                else LimitedCurvature(self._fit.patients * size * curvature[0, 0])
            )
            self._descents.append(Descent(weights[entries[:size]], problem.penalty, model, free))

    async def _gram(self) -> Floats:
        """As far as it may leave the sites. Other z-scores are taken to be uncorrelated."""
        fit, patients = self._fit, self._fit.real_counts.sum()
        gram = patients * np.eye(len(self._columns))
        # Two splits' matrices differ by one fold's, in which a sparse column's line can be one
        # patient's row. And with as many columns as patients, it gives the span of their rows.
        safe = np.flatnonzero([not c or not fit.columns[c - 1].sparse for c in self._columns])
        if 1 < len(safe) < patients and self._grams < _MAX_GRAMS:
            self._grams += 1
            # A balanced matrix, less the plain one, would be the smaller class's alone.
            view = fit.view.model_copy(update={"balance": None}) if fit.view.balance else fit.view
            task = Gram(view=view, columns=self._columns[safe])
            (gram[np.ix_(safe, safe)],) = await fit.federation.sum(task)
        scaled: Floats = gram * (fit.patients / patients)
        return scaled

    async def _descend(self, tolerance: float) -> None:
        descents, entries = self._descents, self._entries()
        while unsolved := [i for i, descent in enumerate(descents) if descent.residual > tolerance]:
            trials = np.zeros((len(unsolved), len(entries)))
            for index, trial in zip(unsolved, trials, strict=True):
                trial[: len(descents[index].trial)] = descents[index].trial
            totals = await self._gradient(self._columns, trials, unsolved)
            for index, total in zip(unsolved, totals, strict=True):
                descents[index].observe(total[0], total[1 : 1 + len(descents[index].trial)])
        for weights, descent in zip(self.weights, descents, strict=True):
            weights[entries[: len(descent.weights)]] = descent.weights

    async def _widen(self, tolerance: float) -> bool:
        """Bring in the columns that would leave zero. Returns whether there were any."""
        if len(self._columns) == len(self._all):
            return False
        totals = await self._gradient(self._all, self.weights, range(len(self.weights)))
        l1 = np.array([[problem.penalty.l1] for problem in self._problems])
        excess = (np.abs(totals[:, 1:]) - l1).max(axis=0).reshape(-1, self._outputs).max(axis=1)
        excess[self._columns] = 0
        entering = np.argsort(-excess, kind="stable")[: min(_BATCH, (excess > tolerance).sum())]
        if len(entering):
            self._columns, self._descents = np.union1d(self._columns, entering), []
        return bool(len(entering))

    async def _gradient(self, columns: Array, weights: Floats, problems: Sequence[int]) -> Floats:
        self._rounds += 1
        if self._rounds > MAX_ROUNDS:
            raise LocalError(
                "not_converged",
                f"Model {self._fit.view.model} did not converge in {MAX_ROUNDS} rounds. "
                "Lower `C`, or select fewer features first.",
            )
        left_out = [self._problems[index].left_out for index in problems]
        task = self._loss(
            view=self._fit.view,
            columns=self._named(columns),
            weights=weights,
            left_out=np.array(left_out) if max(left_out) > NO_FOLD else None,
        )
        totals: Floats = (await self._fit.federation.sum(task))[0]
        return totals


def null_model(fit: Fit, loss: type[LossGradient] = Gradient) -> Floats:
    """The weights that give every patient the training prevalence."""
    intercepts = loss.intercepts(fit.class_counts)
    return np.append(intercepts, np.zeros(len(fit.columns) * len(intercepts)))
