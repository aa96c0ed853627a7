"""Quadratic discriminant analysis. Correlations that could give away rows are taken to be zero."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from fedmarker.errors import LocalError
from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.kernels.grouping import is_lone, parting_folds, stands_alone
from fedmarker.methods.kernels.naive_bayes import Gaussians, SumClasses, class_moments, log_priors
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingSum, Frame

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

MAX_LINKED = 300
_SINGULAR = 1e-4


class ClassProducts(FittingSum):
    kind = "class_products"
    releases = (
        "For each class, the products of each pair of selected inputs, summed over the training "
        "patients. A fold's part in it is of at least twice `min_cell` patients, or none."
    )
    columns: Array
    means: Array
    blocks: Array
    """Patients by fold and class, over all sites. 0 for a class that is not asked for."""

    def run(self, site: "SiteData") -> Sums:
        # Two splits' sums differ by a block's. Three rows then lie on a known ellipse.
        frame, min_cell = site.training(self.view), site.plan.min_cell
        sizes = self.blocks[frame.folds, frame.labels]
        if is_lone(site):
            sizes = self.blocks.sum(axis=0)[frame.labels]
        elif stands_alone(site):
            blocks = frame.labels + self.view.classes * frame.folds * parting_folds(site).any()
            asked = self.blocks.sum(axis=0)[frame.labels] > 0
            sizes = np.bincount(blocks, frame.real)[blocks] * asked
        covered = sizes >= (2 * min_cell if min_cell > 1 else 1)
        return self.over(frame if covered.all() else frame.take(covered))

    def over(self, frame: Frame) -> Sums:
        offsets = frame.values[:, self.columns] - self.means[frame.labels]
        above = ~np.tri(len(self.columns), dtype=bool)
        classes = (offsets[frame.labels == label] for label in range(len(self.means)))
        return (np.array([(rows.T @ rows)[above] for rows in classes]),)


class Qda(Classifier):
    shorthand = "reg_param"
    reg_param: float = Field(0.1, ge=0, le=1)

    async def fit(self, fit: Fit) -> Fit:
        counts, means, variances = await class_moments(fit)
        linked, asked = self._linked(fit)
        size, kept = len(linked), 1 - self.reg_param
        spreads, axes = kept * variances + self.reg_param, np.zeros((len(means), 0, 0))
        if size:
            blocks = fit.blocks * asked
            task = ClassProducts(
                view=fit.view, columns=linked, means=means[:, linked], blocks=blocks
            )
            (products,) = await fit.federation.sum(task)
            covariances = np.eye(size) * spreads[:, linked, None]
            covariances[:, ~np.tri(size, dtype=bool)] = kept * products / counts
            spreads[:, linked], axes = np.linalg.eigh(covariances, "U")
        if spreads.min() <= _SINGULAR:
            raise LocalError(
                "singular_covariance",
                f"Model {fit.view.model} has inputs that are collinear or constant within a class. "
                "Raise `reg_param`, as in `qda: {reg_param: 0.1}`.",
            )
        precisions = 1 / spreads
        precisions[:, linked] = 0
        return fit.then(
            Gaussians(
                means=means,
                precisions=precisions,
                linked=linked,
                whitening=axes / np.sqrt(spreads[:, None, linked]),
                factors=log_priors(fit) - np.log(spreads).sum(axis=1) / 2,
            )
        )

    def _linked(self, fit: Fit) -> tuple[Array, Array]:
        """The columns whose correlations may leave the sites, and the classes."""
        exact = fit.min_cell == 1
        # A sparse column's line can be one patient's row. A small class's matrix gives its span.
        linked = np.flatnonzero([exact or not column.sparse for column in fit.columns])
        asked = exact | (fit.real_counts > len(linked))
        if len(linked) < 2 or not asked.any():
            return linked[:0], asked
        if len(linked) > MAX_LINKED:
            raise LocalError(
                "too_many_inputs",
                f"Model {fit.view.model} has {len(linked)} inputs, and `qda` takes up to "
                f"{MAX_LINKED}. Select fewer first, or use `naive_bayes`.",
            )
        return linked, asked

    def allowance(self) -> Allowance:
        return {SumClasses: 1, ClassProducts: 1}

    def describe(self) -> str:
        return f"Quadratic discriminant analysis, regularised by {self.reg_param:g}"
