"""AdaBoost. Each site boosts alone, and their votes are averaged.

From a shared margin it diverges: each site's weights collapse on the few patients whom the others'
votes get wrong.
"""

import numpy as np
from pydantic import Field

from fedmarker.federation.task import Allowance
from fedmarker.methods.classifier import outputs
from fedmarker.methods.method import Fit
from fedmarker.methods.trees.cart import Cart
from fedmarker.methods.trees.growing import Grower, GrowTrees, Sample
from fedmarker.methods.trees.model import LEAF, Part, Trees, lone_leaf


class AdaBoost(Grower):
    """SAMME (Zhu et al. 2009). The weighted votes for a class estimate its log odds."""

    shorthand = "n_estimators"
    n_estimators: int = Field(50, ge=1, le=2000)
    learning_rate: float = Field(1.0, gt=0, le=10)
    max_depth: int = Field(1, ge=1, le=30)
    min_samples_leaf: int = Field(1, ge=1, le=10**6)

    def grow(self, sample: Sample, count: int) -> list[Part]:
        classes, labels = sample.classes, sample.frame.labels
        depth, least = self.max_depth, self.min_samples_leaf
        cart = Cart(sample, "gini", max_depth=depth, min_samples_leaf=least)
        members, targets = np.eye(classes)[labels], labels.astype(float)
        ballots = np.array([[-1.0], [1.0]]) if classes == 2 else np.eye(classes)
        weights, parts = sample.frame.weights, []
        for seed in cart.seeds(count):
            weights = np.maximum(weights / weights.sum(), np.finfo(float).eps)
            nodes = cart.grow(targets, weights, seed)
            columns, cuts, leaves, sums = sample.pruned(nodes, members * weights[:, None])
            votes = sums.argmax(axis=1)
            wrong = votes[leaves] != labels
            error = weights @ wrong / weights.sum()
            if error >= 1 - 1 / classes:
                break
            say = self.learning_rate * np.log((1 - error) / error * (classes - 1)) if error else 1.0
            parts.append((columns, cuts, say * ballots[votes]))
            if not error:
                break
            weights = weights * np.exp(say * wrong)
        return parts

    async def fit(self, fit: Fit) -> Fit:
        grown = await self.grown(fit, self.n_estimators)
        # A small site is easy to fit, so its votes are large. Only its rows should give it weight.
        scale = sum(share * _total_vote(trees) for trees, share in grown)
        parts = [trees.part(share * scale / _total_vote(trees)) for trees, share in grown]
        undecided = lone_leaf(np.zeros(outputs(fit.view.classes)))
        return fit.then(Trees.of(parts or [undecided], log_odds=True))

    def allowance(self) -> Allowance:
        return {GrowTrees: 1}

    def describe(self) -> str:
        return f"AdaBoost, {self.n_estimators} trees of depth {self.max_depth}"


def _total_vote(trees: Trees) -> float:
    """A tree ends where leaves first outnumber its splits, and all its leaves vote as strongly."""
    surplus = np.where(trees.columns == LEAF, 1, -1).cumsum()[trees.columns == LEAF]
    last = np.diff(np.maximum.accumulate(surplus.clip(0)), prepend=0) > 0
    return float(np.abs(trees.values[last]).sum(dtype=float))
