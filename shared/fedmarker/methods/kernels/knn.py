"""k nearest neighbours among the prototypes."""

from typing import Literal

import numpy as np
from pydantic import Field

from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import as_scores
from fedmarker.methods.kernels.prototypes import OnPrototypes, prototypes
from fedmarker.methods.method import Fit
from fedmarker.methods.neighbours import nearest
from fedmarker.methods.view import Floats, Frame, Step


class Vote(Step):
    kind = "knn"
    points: Array
    votes: Array
    """Prototypes x classes."""
    neighbours: int = Field(ge=1)
    by_distance: bool

    def apply(self, frame: Frame) -> Floats:
        places, near = nearest(frame.values, self.points, self.neighbours)
        votes = self.votes[places]
        if self.by_distance:
            votes = (
                votes * np.divide(near[:, :1], near, np.ones_like(near), where=near > 0)[..., None]
            )
        totals = votes.sum(axis=1)
        # Rounded, so that the order in which equal votes were added does not break their tie.
        return as_scores((totals / totals.sum(axis=1, keepdims=True)).round(12))


class Knn(OnPrototypes):
    shorthand = "n_neighbors"
    n_neighbors: int = Field(5, ge=1, le=1000)
    weights: Literal["uniform", "distance"] = "uniform"

    async def fit(self, fit: Fit) -> Fit:
        found = await prototypes(fit)
        return fit.then(
            Vote(
                points=found.points,
                votes=np.eye(fit.view.classes)[found.labels] * found.weights(fit)[:, None],
                neighbours=self.n_neighbors,
                by_distance=self.weights == "distance",
            )
        )

    def describe(self) -> str:
        return f"Vote of the {self.n_neighbors} nearest prototypes, with {self.weights} weights"
