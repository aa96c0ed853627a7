"""Several outcomes in one network: a logit for each binary one, and for each class of the others.

Every logit has its own sigmoid loss, which leaves out the patients whose outcome is not known.
Arrays of counts and weights run over the outcomes, and within each over its classes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fedmarker.methods.classifier import outputs
from fedmarker.methods.view import Floats
from fedmarker.networks.settings import TrainingSettings


class Outcomes(NamedTuple):
    classes: tuple[int, ...]

    @property
    def logits(self) -> list[int]:
        return list(map(outputs, self.classes))

    def columns(self, outcome: int) -> slice:
        """Its logits' places."""
        return slice(sum(self.logits[:outcome]), sum(self.logits[: outcome + 1]))

    def split(self, by_class: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(by_class, np.cumsum(self.classes)[:-1])

    def class_weights(self, settings: TrainingSettings, counts: NDArray[Any]) -> Floats:
        """How much a patient of each class counts. An outcome's mean over its patients is 1."""
        parts = []
        for own in self.split(counts):
            weights = np.ones(len(own)) if settings.imbalance == "none" else 1 / own
            weights[1] *= settings.positive_weight if len(own) == 2 else 1
            parts.append(weights * own.sum() / (weights @ own))
        return np.concatenate(parts)

    def targets(self, labels: NDArray[np.int8], class_weights: Floats) -> tuple[Floats, Floats]:
        """From patients x outcomes: a target for each logit, and each patient's weight.

        A target lies above 1/2 for a yes and below for a no, by half its part of that weight.
        """
        columns = list(zip(labels.T, self.split(class_weights), strict=True))
        weights = np.array([by_class[own] * (own >= 0) for own, by_class in columns])
        targets = [
            0.5 + ((own[:, None] == np.arange(len(by_class))[-logits:]) - 0.5) * part[:, None]
            for (own, by_class), logits, part in zip(
                columns, self.logits, weights / weights.sum(axis=0), strict=True
            )
        ]
        return np.hstack(targets), weights.mean(axis=0)

    def scores(self, sigmoids: Floats, outcome: int) -> Floats:
        """The positive class's, or each class's share."""
        own = sigmoids[:, self.columns(outcome)]
        return own if own.shape[1] == 1 else own / own.sum(axis=1, keepdims=True)

    def losses(self, sigmoids: Floats, labels: NDArray[np.int8]) -> Floats:
        """The log loss of the scores, summed over each class's patients."""
        parts = []
        for outcome, (own, count) in enumerate(zip(labels.T, self.classes, strict=True)):
            scores, known = self.scores(sigmoids, outcome)[own >= 0], own[own >= 0]
            chances = np.hstack([1 - scores, scores]) if count == 2 else scores
            losses = -np.log(chances[np.arange(len(known)), known].clip(1e-12))
            parts.append(np.bincount(known, losses, minlength=count))
        return np.concatenate(parts, dtype=np.float64)
