"""One tree for all sites, grown a level a round from summed count tables."""

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import xlogy

from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.classifier import outputs
from fedmarker.methods.method import Fit
from fedmarker.methods.trees.cart import Cart
from fedmarker.methods.trees.forests import prevalence
from fedmarker.methods.trees.growing import Grower, Sample
from fedmarker.methods.trees.model import BINS, LEAF, Part, Trees, gridded
from fedmarker.methods.view import FittingSum, Floats, Frame, View

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


def _resampled(view: View) -> bool:
    return view.balance is not None and view.balance.neighbours is not None


class CountInLeaves(FittingSum):
    kind = "count_in_leaves"
    releases = (
        "For each leaf of a growing tree that holds at least min_cell of this site's training "
        f"patients, how many of each class lie in each of an input's {BINS} fixed bins. "
        "A bin's count can be 1."
    )
    tree: Trees
    """The leaves to count in have the values 1, 2, ..., and the others 0."""

    def run(self, site: "SiteData") -> Sums:
        (tables,) = super().run(site)
        tables[:, tables[: self.view.classes, :, 0].sum(axis=(0, 2)) < site.plan.min_cell] = 0
        return (tables,)

    def over(self, frame: Frame) -> Sums:
        """By class (then by class again, for SMOTE's rows), leaf, column and bin."""
        codes, classes = gridded(frame.values), self.view.classes
        leaves = self.tree.total(codes)[:, 0].astype(np.int64) - 1
        count = int(np.count_nonzero(self.tree.values))
        shape = (classes * (1 + _resampled(self.view)), count, codes.shape[1], BINS)
        kept = leaves >= 0
        groups = ((frame.labels + classes * ~frame.real) * count + leaves)[kept]
        cells = (groups[:, None] * shape[2] + np.arange(shape[2])) * BINS + codes[kept]
        tables = np.bincount(cells.ravel(), minlength=prod(shape))
        return (tables.astype(np.int32).reshape(shape),)


@dataclass
class _Node:
    counts: Floats
    growing: bool = False
    column: int = LEAF
    cut: int = 0


class DecisionTree(Grower):
    shorthand = "max_depth"
    criterion: Literal["gini", "entropy"] = "gini"
    max_depth: int = Field(12, ge=1, le=50)
    min_samples_leaf: int = Field(1, ge=1, le=10**6)

    def grow(self, sample: Sample, count: int) -> list[Part]:
        frame, depth, least = sample.frame, self.max_depth, self.min_samples_leaf
        cart = Cart(sample, self.criterion, max_depth=depth, min_samples_leaf=least)
        nodes = cart.grow(frame.labels.astype(float), frame.weights)
        terms = np.c_[frame.weights, sample.targets * frame.weights[:, None]]
        columns, cuts, _, sums = sample.pruned(nodes, terms)
        return [(columns, cuts, sums[:, 1:] / sums[:, :1])]

    async def fit(self, fit: Fit) -> Fit:
        if len(fit.federation.sites) == 1:
            return fit.then(Trees.of(await self.averaged(fit, 1) or [prevalence(fit)]))
        nodes = [_Node(fit.class_counts, growing=True)]
        for _ in range(self.max_depth):
            growing = np.array([[node.growing] for node in nodes if node.column == LEAF])
            if not growing.any():
                break
            tree = _tree(nodes, growing.cumsum(axis=0) * growing)
            (tables,) = await fit.federation.sum(CountInLeaves(view=fit.view, tree=tree))
            splits = iter(self._split(fit, tables))
            nodes = [
                new
                for node in nodes
                for new in ((next(splits) or [_Node(node.counts)]) if node.growing else [node])
            ]
        counts = np.array([node.counts for node in nodes if node.column == LEAF])
        shares = counts / counts.sum(axis=1, keepdims=True)
        return fit.then(_tree(nodes, shares[:, -outputs(fit.view.classes) :]))

    def _split(self, fit: Fit, tables: NDArray[Any]) -> list[list[_Node]]:
        """For each leaf its best split and two children, or nothing."""
        view, least = fit.view, max(fit.min_cell, self.min_samples_leaf)
        below = tables.cumsum(axis=-1, dtype=float)
        sides = np.array([below, below[..., -1:] - below])
        counts = sides[:, : view.classes]
        patients = counts.sum(axis=1)
        if _resampled(view):
            counts = counts + sides[:, view.classes :]
        elif view.balance:
            counts = counts * view.balance.factors[:, None, None, None]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
        purity = counts * shares if self.criterion == "gini" else xlogy(counts, shares)
        merits = np.where(patients.min(axis=0) >= least, purity.sum(axis=(0, 1)), -np.inf)
        splits: list[list[_Node]] = []
        for leaf, merit in enumerate(merits):
            column, cut = divmod(int(merit.argmax()), BINS)
            if merit[column, cut] == -np.inf or (counts[0, :, leaf, 0, -1] > 0).sum() < 2:
                splits.append([])
                continue
            own, sizes = counts[:, :, leaf, column].copy(), patients[:, leaf, column, cut]
            children = [
                _Node(side, growing=bool(size >= 2 * least and np.count_nonzero(side) > 1))
                for side, size in zip(own[..., cut], sizes, strict=True)
            ]
            alike = (own[0] == own[0, :, cut, None]).all(axis=0).sum()  # cut mid-way across a gap
            splits.append([_Node(own[0, :, -1], column=column, cut=cut + alike // 2), *children])
        return splits

    def allowance(self) -> Allowance:
        return {CountInLeaves: self.max_depth}

    def describe(self) -> str:
        return f"Decision tree of depth up to {self.max_depth}"


def _tree(nodes: list[_Node], values: NDArray[Any]) -> Trees:
    return Trees.of([([node.column for node in nodes], [node.cut for node in nodes], values)])
