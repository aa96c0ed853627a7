"""Random forests and extra trees. Each site grows its share of the trees, in one round."""

import re
from math import ceil, log2, sqrt
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from fedmarker.federation.task import Allowance
from fedmarker.methods.classifier import outputs
from fedmarker.methods.method import Fit
from fedmarker.methods.trees.cart import Cart
from fedmarker.methods.trees.growing import Grower, GrowTrees, Sample
from fedmarker.methods.trees.model import Part, Trees, lone_leaf

Columns = Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)]


class RandomForest(Grower):
    shorthand = "n_estimators"
    splitter: ClassVar[Literal["best", "random"]] = "best"
    n_estimators: int = Field(100, ge=1, le=2000)
    criterion: Literal["gini", "entropy"] = "gini"
    max_depth: int | None = Field(None, ge=1, le=1000)
    min_samples_leaf: int = Field(1, ge=1, le=10**6)
    max_features: Literal["sqrt", "log2"] | Columns | None = "sqrt"
    bootstrap: bool = True

    @field_validator("max_features", mode="before")
    @classmethod
    def _share_has_a_point(cls, written: Any) -> Any:
        """A study file gives text, in which 1 is one column and 1.0 is all."""
        is_share = isinstance(written, str) and re.fullmatch(r"\d*\.\d+", written)
        return float(written) if is_share else written

    def grow(self, sample: Sample, count: int) -> list[Part]:
        frame, (rows, columns) = sample.frame, sample.codes.shape
        cart = Cart(
            sample,
            self.criterion,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self._columns_tried(columns),
            splitter=self.splitter,
        )
        labels, terms = frame.labels.astype(float), np.c_[np.ones(rows), sample.targets]
        chances = None if (frame.weights == 1).all() else frame.weights / frame.weights.sum()
        parts = []
        for seed in cart.seeds(ceil(count * sample.share)):
            weights = frame.weights
            if self.bootstrap:
                cart.random.seed(seed)
                draws = (
                    cart.random.randint(0, rows, rows)
                    if chances is None
                    else cart.random.choice(rows, rows, p=chances)
                )
                weights = np.bincount(draws, minlength=rows).astype(float)
            drawn = weights > 0
            if np.count_nonzero(drawn & frame.real) >= sample.min_cell:
                nodes = cart.grow(labels, weights, seed)
                splits, cuts, _, sums = sample.pruned(nodes, terms * weights[:, None], drawn)
                parts.append((splits, cuts, sums[:, 1:] / sums[:, :1]))
        return [Trees.of(parts).part(1 / len(parts))] if parts else []

    def _columns_tried(self, columns: int) -> int:
        if isinstance(self.max_features, str):
            return max(1, int({"sqrt": sqrt, "log2": log2}[self.max_features](columns)))
        if isinstance(self.max_features, float):
            return max(1, int(self.max_features * columns))
        return min(self.max_features or columns, columns)

    async def fit(self, fit: Fit) -> Fit:
        parts = await self.averaged(fit, self.n_estimators)
        return fit.then(Trees.of(parts or [prevalence(fit)]))

    def allowance(self) -> Allowance:
        return {GrowTrees: 1}

    def describe(self) -> str:
        return f"Random forest of {self.n_estimators} trees"


class ExtraTrees(RandomForest):
    splitter = "random"
    bootstrap: bool = False

    def describe(self) -> str:
        return f"{self.n_estimators} extremely randomized trees"


def prevalence(fit: Fit) -> Part:
    return lone_leaf((fit.class_counts / fit.class_counts.sum())[-outputs(fit.view.classes) :])
