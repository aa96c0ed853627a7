"""Ranking by orthogonal matching pursuit; with several classes, its simultaneous form."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import outputs
from fedmarker.methods.linear_loss import NO_FOLD
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

_NOTHING = 1e-9


class CountSides(FittingSum):
    kind = "count_sides"
    releases = (
        "For each input in which most patients are equal, how many training patients of each "
        "fold are below, at or above its mean."
    )
    columns: Array
    folds: Array

    def run(self, site: "SiteData") -> Sums:
        """Also whether the site is thin in it, where the validation shows a site's own sums."""
        (counts,) = super().run(site)
        alone = any(split.site for split in site.plan.splits())
        return counts, (_thin(counts.sum(axis=0), site.plan.min_cell) & alone).astype(np.int32)

    def over(self, frame: Frame) -> Sums:
        sides = np.eye(3)[np.digitize(frame.values[:, self.columns], (-_NOTHING, _NOTHING))]
        return (np.tensordot(frame.folds == self.folds[:, None], sides, 1).astype(np.int32),)


def _thin(counts: Array, min_cell: int) -> Array:
    others = counts.sum(axis=-1) - counts.max(axis=-1)
    thin: Array = (others > 0) & (others < min_cell)
    return thin


def _products(factors: Floats, frame: Frame, left_out: Array) -> Floats:
    """Each row of factors times a column of ones and each column, without that row's fold."""
    factors = factors * (frame.folds != left_out[:, None])
    return np.column_stack([factors.sum(axis=1), factors @ frame.values])


class ClassSums(FittingSum):
    kind = "class_sums_without_fold"
    releases = "For each input, its sum over each class of the training patients, less a fold."
    left_out: Array

    def over(self, frame: Frame) -> Sums:
        classes = self.view.classes
        members = np.tile(np.eye(classes)[frame.labels].T, (len(self.left_out), 1))
        return (_products(members, frame, self.left_out.repeat(classes)),)


class ColumnProducts(FittingSum):
    kind = "column_products"
    releases = (
        "The products of a chosen input with each other input, summed over the training patients, "
        "less a fold."
    )
    columns: Array
    left_out: Array

    def over(self, frame: Frame) -> Sums:
        return (_products(frame.values[:, self.columns].T, frame, self.left_out),)


class _Pursuit:
    """One resample's. Column 0 is the intercept, which is in the model from the start."""

    def __init__(self, class_sums: Floats) -> None:
        self._targets = class_sums[-outputs(len(class_sums)) :]
        self._chosen: list[int] = []
        self._rows = np.empty((0, class_sums.shape[1]))
        self.weights = np.zeros_like(self._targets)
        self.add(0, class_sums.sum(axis=0))

    def add(self, column: int, products: Floats) -> None:
        self._chosen.append(column)
        chosen, self._rows = self._chosen, np.vstack([self._rows, products])
        weights = np.linalg.solve(self._rows[:, chosen], self._targets[:, chosen].T).T
        self.weights[:, chosen] = weights
        left = np.linalg.norm(self._targets - weights @ self._rows, axis=0) / self._rows[0, 0]
        left[chosen] = 0
        self.wanted = int(left.round(12).argmax()) if left.max() > _NOTHING else None
        """The column most like what is still unexplained, if anything is."""


class Omp(Method):
    shorthand = "features"
    features: int = Field(20, ge=1, le=500)
    resample: bool = True
    """Average the coefficients over fits that each leave out an inner fold."""

    @property
    def uses_inner_folds(self) -> bool:
        return self.resample

    async def fit(self, fit: Fit) -> Fit:
        few = f"differs in fewer than {fit.min_cell} patients of a fold or site"
        fit = fit.drop(await _exposing(fit), few)
        folds = np.array(fit.inner_folds if self.resample else [NO_FOLD])
        (sums,) = await fit.federation.sum(ClassSums(view=fit.view, left_out=folds))
        pursuits = [_Pursuit(own) for own in np.split(sums, len(folds))]
        for _ in range(self.features):
            wanted = np.array([pursuit.wanted or 0 for pursuit in pursuits])
            if not len(going := np.flatnonzero(wanted)):
                break
            task = ColumnProducts(view=fit.view, columns=wanted[going] - 1, left_out=folds[going])
            (rows,) = await fit.federation.sum(task)
            for index, row in zip(going, rows, strict=True):
                pursuits[index].add(wanted[index], row)
        sizes = np.linalg.norm(np.mean([p.weights[:, 1:] for p in pursuits], axis=0), axis=0)
        ranked = np.argsort(-sizes.round(12), kind="stable")
        return fit.keep(ranked[: min(self.features, int(np.count_nonzero(sizes)))])

    def allowance(self) -> Allowance:
        return {CountSides: 1, ClassSums: 1, ColumnProducts: self.features}

    def describe(self) -> str:
        averaged = ", averaged over inner folds" * self.resample
        return f"Orthogonal matching pursuit to at most {self.features} features{averaged}"


async def _exposing(fit: Fit) -> NDArray[np.bool_]:
    """The columns whose products, in one split less another, would be a few patients' rows."""
    sparse = np.array([column.sparse for column in fit.columns])
    exposing = np.zeros_like(sparse)
    if sparse.any() and len(fit.federation.sites) > 1:
        columns, folds = np.flatnonzero(sparse), np.array(fit.inner_folds)
        task = CountSides(view=fit.view, columns=columns, folds=folds)
        counts, thin_sites = await fit.federation.sum(task)
        exposing[columns] = _thin(counts, fit.min_cell).any(axis=0) | (thin_sites > 0)
    return exposing
