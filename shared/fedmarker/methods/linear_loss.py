"""What a site sums for a linear model: a loss with its gradient, and a Gram matrix to steer by.

A model's weights are flat: the intercept, then a weight for each column. With several outputs,
each of those is one number for every output.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import expit

from fedmarker.federation.task import Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.view import FittingSum, Floats, Frame

NO_FOLD = -1


def design(frame: Frame, columns: Array | None = None) -> Floats:
    """A column of ones, and the values. `columns` picks among these."""
    if columns is None:
        return np.concatenate([np.ones((len(frame.values), 1)), frame.values], axis=1)
    return np.where(columns == 0, 1.0, frame.values[:, columns - 1])


def log_losses(logits: Floats, labels: Array) -> tuple[Floats, Floats]:
    """From models x outputs x patients: each patient's loss, and its slope in each logit."""
    if logits.shape[1] == 1:
        against = logits[:, 0] * (1 - 2.0 * labels)
        # The same as `np.logaddexp(0, against)`, which is not vectorised.
        losses = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        return losses, expit(logits) - labels
    shifted = logits - logits.max(axis=1, keepdims=True)
    odds = np.exp(shifted)
    total = odds.sum(axis=1, keepdims=True)
    own = labels == np.arange(logits.shape[1])[:, None]
    return np.log(total[:, 0]) - (shifted * own).sum(axis=1), odds / total - own


class Gram(FittingSum):
    kind = "gram"
    releases = "The products of each pair of selected inputs, summed over the training patients."
    columns: Array

    def over(self, frame: Frame) -> Sums:
        selected = design(frame, self.columns)
        return (selected.T @ selected,)


class LinearSum(FittingSum):
    weights: Array
    """A row for each model."""
    columns: Array | None = None
    """Of `design`, starting with 0. Without them, all."""

    def decisions(self, frame: Frame) -> tuple[Floats, Floats]:
        """The values that the models read, and their outputs: models x outputs x patients."""
        values = frame.values if self.columns is None else frame.values[:, self.columns[1:] - 1]
        models, width = len(self.weights), 1 + values.shape[1]
        rows = self.weights.reshape(models, width, -1).transpose(0, 2, 1).reshape(-1, width)
        decisions = rows[:, 1:] @ values.T + rows[:, :1]
        return values, decisions.reshape(models, len(rows) // models, len(values))


class LossGradient(LinearSum):
    """Its reply has a row for each model: the loss, then the gradient."""

    left_out: Array | None = None
    """For each model, the inner fold that it must not see."""
    intercept_penalised: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def curvature(outputs: int) -> Floats:
        """The most that a patient's loss curves, for each pair of outputs."""

    @staticmethod
    @abstractmethod
    def intercepts(counts: Floats) -> Floats:
        """The best ones when there is no column."""

    @abstractmethod
    def losses(self, decisions: Floats, labels: Array) -> tuple[Floats, Floats]: ...

    def over(self, frame: Frame) -> Sums:
        values, decisions = self.decisions(frame)
        losses, slopes = self.losses(decisions, frame.labels)
        counted = frame.weights[None]
        if self.left_out is not None:
            counted = counted * (frame.folds != self.left_out[:, None])
        models, outputs, patients = slopes.shape
        slopes = slopes * counted[:, None]
        by_column = (slopes.reshape(models * outputs, patients) @ values).reshape(
            models, outputs, -1
        )
        parts = [
            (losses * counted).sum(axis=1, keepdims=True),
            slopes.sum(axis=2),
            by_column.transpose(0, 2, 1).reshape(models, -1),
        ]
        return (np.concatenate(parts, axis=1),)


class Gradient(LossGradient):
    kind = "logistic_gradient"
    releases = "A logistic model's loss and gradient, summed over the training patients."

    @staticmethod
    def curvature(outputs: int) -> Floats:
        """Böhning's bound."""
        return np.array([[0.25]]) if outputs == 1 else (np.eye(outputs) - 1 / outputs) / 2

    @staticmethod
    def intercepts(counts: Floats) -> Floats:
        logs: Floats = np.log(counts)
        return np.diff(logs) if len(counts) == 2 else logs - float(logs.mean())

    def losses(self, decisions: Floats, labels: Array) -> tuple[Floats, Floats]:
        return log_losses(decisions, labels)


class InnerLoss(LinearSum):
    kind = "inner_loss"
    releases = "A logistic model's loss, summed over one fold of the training patients."
    folds: Array

    def over(self, frame: Frame) -> Sums:
        losses, _ = log_losses(self.decisions(frame)[1], frame.labels)
        return ((losses * frame.weights).sum(axis=1, where=frame.folds == self.folds[:, None]),)
