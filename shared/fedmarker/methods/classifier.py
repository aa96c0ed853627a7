"""What every classifier has, and the running of a model's methods on one fit."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from fedmarker.federation.wire import Array
from fedmarker.methods.balance import Reweight
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import Floats, Frame, Step
from fedmarker.options import optional


class Classifier(Method):
    """Its last step gives probabilities: the positive class's, or with more classes each one's.

    It has at least one column to work on, and heeds the `weights` of the frames that it sums over.
    """

    class_weight: Literal["balanced"] | None = optional()

    def methods(self) -> list[Method]:
        return [Reweight(), self] if self.class_weight else [self]


def outputs(classes: int) -> int:
    """How many scores a patient gets."""
    return 1 if classes == 2 else classes


def from_logits(logits: Floats) -> Floats:
    scores: Floats = expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)
    return scores


def as_scores(probabilities: Floats) -> Floats:
    """From a column for each class. Of two classes, only the positive one's is kept."""
    return probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities


class Constant(Step):
    kind = "constant"
    shares: Array

    def apply(self, frame: Frame) -> Floats:
        return as_scores(np.tile(self.shares, (len(frame.values), 1)))


async def apply_methods(fit: Fit, methods: Iterable[Method]) -> Fit:
    """A fold's fit that is left with no column gives every patient the same score."""
    for method in methods:
        fit.require(fit.columns)
        if fit.columns:
            fit = await method.fit(fit)
        elif isinstance(method, Classifier):
            fit = fit.then(Constant(shares=fit.class_counts / fit.class_counts.sum()))
    return fit
