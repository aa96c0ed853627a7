"""Boosting. In a round each site goes on from the shared margin, and their trees are averaged."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.classifier import from_logits
from fedmarker.methods.method import Fit
from fedmarker.methods.trees.cart import Cart
from fedmarker.methods.trees.growing import Grower, GrowTrees, Nodes, Sample
from fedmarker.methods.trees.model import Part, Trees, lone_leaf
from fedmarker.methods.view import Floats

_LONGEST_STEP = 30.0
"""In log odds. A leaf of confidently wrong patients has next to no curvature."""

Splits = Callable[[Floats], Nodes | None]
"""The next tree for these residuals, or None once the library has stopped."""


class Boosting(Grower):
    """Each leaf takes a Newton step on the log loss."""

    shorthand = "n_estimators"
    n_estimators: int = Field(100, ge=1, le=2000)
    learning_rate: float = Field(0.1, gt=0, le=10)
    rounds: int = Field(5, ge=1, le=100)
    """How many times the sites' trees are joined."""

    async def fit(self, fit: Fit) -> Fit:
        rounds = min(self.rounds, self.n_estimators) if len(fit.federation.sites) > 1 else 1
        logs = np.log(np.maximum(fit.class_counts / fit.class_counts.sum(), 1e-15))
        start = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean()
        trees = Trees.of([lone_leaf(start)], log_odds=True)
        for done in range(rounds):
            parts = await self.averaged(fit, (self.n_estimators + done) // rounds, trees)
            trees = Trees.of([trees.part(), *parts], log_odds=True)
        return fit.then(trees)

    def allowance(self) -> Allowance:
        return {GrowTrees: self.rounds}

    @abstractmethod
    def splits(self, sample: Sample, weights: Floats, count: int) -> Splits: ...

    def curvature(self, classes: int) -> float:
        """The library's factor on p(1 - p), with more than two classes."""
        return classes / (classes - 1)

    def steps(self, gradients: Floats, hessians: Floats) -> Floats:
        return np.divide(gradients, hessians, out=np.zeros(len(hessians)), where=hessians > 1e-150)

    def grow(self, sample: Sample, count: int) -> list[Part]:
        # Scaled up to the whole cohort, so that penalties weigh as they would on pooled rows.
        weights = sample.frame.weights / sample.share
        next_tree = self.splits(sample, weights, count)
        margins, targets = sample.margins.copy(), sample.targets
        curved = weights * (self.curvature(sample.classes) if sample.classes > 2 else 1)
        terms, parts = np.empty((len(weights), 2)), list[Part]()
        for _ in range(count):
            scores = from_logits(margins)
            for output, score in enumerate(scores.T):
                residuals = targets[:, output] - score
                if (nodes := next_tree(residuals)) is None:
                    return parts
                terms[:, 0], terms[:, 1] = weights * residuals, curved * score * (1 - score)
                columns, cuts, leaves, sums = sample.pruned(nodes, terms)
                steps = self.learning_rate * self.steps(sums[:, 0], sums[:, 1])
                values = np.zeros((len(sums), margins.shape[1]))
                values[:, output] = steps.clip(-_LONGEST_STEP, _LONGEST_STEP)
                margins += values[leaves]
                parts.append((columns, cuts, values))
        return parts


class GradientBoosting(Boosting):
    max_depth: int = Field(3, ge=1, le=30)
    min_samples_leaf: int = Field(1, ge=1, le=10**6)

    def splits(self, sample: Sample, weights: Floats, count: int) -> Splits:
        depth, least = self.max_depth, self.min_samples_leaf
        cart = Cart(sample, "squared_error", max_depth=depth, min_samples_leaf=least)
        return lambda residuals: cart.grow(residuals, weights)

    def describe(self) -> str:
        return f"Gradient boosting, {self.n_estimators} stages of depth {self.max_depth}"
