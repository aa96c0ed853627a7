"""Unpenalised logistic regressions, each on columns of its own, with their standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from fedmarker.errors import LocalError
from fedmarker.federation.task import Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.linear_loss import design
from fedmarker.methods.logistic_solver import EXACT
from fedmarker.methods.method import Fit
from fedmarker.methods.quasi_newton import DenseCurvature, Descent, Penalty
from fedmarker.methods.view import FittingSum, Floats, Frame

MAX_ROUNDS = 1000
_FINITE = Penalty(l2=1e-9)
"""Too weak to move an estimate that exists. It ends the search for one that does not."""
_FLAT = 1e-12


class _Regressions(FittingSum):
    positive: int
    """The class that is set against the rest."""
    columns: Array
    """Model after model. Each starts with 0, the intercept."""
    weights: Array

    def logits(self, frame: Frame) -> tuple[Floats, Floats, Array]:
        """Also the models' columns, and where each model starts among them."""
        values, starts = design(frame, self.columns), np.flatnonzero(self.columns == 0)
        return np.add.reduceat(values * self.weights, starts, axis=1), values, starts


class RegressionGradients(_Regressions):
    kind = "regression_gradients"
    releases = "The screening regressions' losses and gradients, summed over the training patients."

    def over(self, frame: Frame) -> Sums:
        logits, values, _ = self.logits(frame)
        labels = (frame.labels == self.positive)[:, None]
        errors = (expit(logits) - labels)[:, np.cumsum(self.columns == 0) - 1]
        losses = np.logaddexp(0, np.where(labels, -logits, logits))
        return losses.sum(axis=0), (errors * values).sum(axis=0)


class RegressionHessians(_Regressions):
    kind = "regression_hessians"
    releases = (
        "Once for each fitted screening regression, the weighted products of each pair of its "
        "inputs, summed over the training patients."
    )

    def over(self, frame: Frame) -> Sums:
        logits, values, starts = self.logits(frame)
        parts = zip(np.split(values, starts[1:], axis=1), logits.T, strict=True)
        return (np.concatenate([(x.T * (expit(z) * expit(-z)) @ x).ravel() for x, z in parts]),)


@dataclass(frozen=True)
class Regressions:
    """Of one class against the rest. A model is a list of the fit's columns."""

    fit: Fit
    positive: int

    async def solve(self, models: Sequence[Sequence[int]]) -> tuple[list[Floats], Floats]:
        """Each one's weights, the intercept first, and its loss."""
        patients, own = self.fit.patients, self.fit.class_counts[self.positive]
        descents = [
            Descent(
                np.append(np.log(own / (patients - own)), np.zeros(len(model))),
                _FINITE,
                DenseCurvature(np.eye(1 + len(model)) * patients / 4),
            )
            for model in models
        ]
        for _ in range(MAX_ROUNDS):
            unsolved = [i for i, descent in enumerate(descents) if descent.residual > EXACT]
            if not unsolved:
                return [d.weights for d in descents], np.array([d.objective for d in descents])
            trials = [descents[index].trial for index in unsolved]
            fields = self._fields([models[index] for index in unsolved], trials)
            losses, flat = await self.fit.federation.sum(RegressionGradients(**fields))
            gradients = np.split(flat, np.cumsum([len(trial) for trial in trials])[:-1])
            for index, loss, gradient in zip(unsolved, losses, gradients, strict=True):
                descents[index].observe(loss, gradient)
        raise LocalError(
            "not_converged",
            f"The screening of model {self.fit.view.model} did not converge in {MAX_ROUNDS} "
            "rounds. Lower its `features`, or filter correlated inputs first.",
        )

    async def covariances(
        self, models: Sequence[Sequence[int]], weights: Sequence[Floats]
    ) -> list[Floats]:
        """A weight that the data do not fix gets a huge variance."""
        (flat,) = await self.fit.federation.sum(RegressionHessians(**self._fields(models, weights)))
        sizes = np.array([len(own) for own in weights])
        covariances = []
        for size, hessian in zip(sizes, np.split(flat, np.cumsum(sizes**2)[:-1]), strict=True):
            curvatures, axes = np.linalg.eigh(hessian.reshape(size, size))
            covariances.append(axes / np.maximum(curvatures, _FLAT) @ axes.T)
        return covariances

    def _fields(self, models: Sequence[Sequence[int]], weights: Sequence[Floats]) -> dict[str, Any]:
        columns = [column + 1 for model in models for column in (-1, *model)]
        return {
            "view": self.fit.view,
            "positive": self.positive,
            "columns": np.array(columns, np.int32),
            "weights": np.concatenate(weights),
        }
