"""ReliefF. A patient's neighbours are sought within their own site, and the scores are summed."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from fedmarker.errors import LocalError
from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods.filters.ranking import Univariate
from fedmarker.methods.method import Fit
from fedmarker.methods.neighbours import nearest
from fedmarker.methods.view import FittingSum, Floats, Frame

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

_MAX_NEIGHBOURS = 100


class SumNeighbourGaps(FittingSum):
    kind = "sum_neighbour_gaps"
    releases = (
        "For each input, how much farther training patients are from their nearest neighbours of "
        "other classes than from those of their own, summed over the patients."
    )
    neighbours: int = Field(ge=1, le=_MAX_NEIGHBOURS)

    def run(self, site: "SiteData") -> Sums:
        frame = site.training(self.view)
        large = np.bincount(frame.labels) >= max(2, site.plan.min_cell)
        return self.over(frame.take(large[frame.labels]))

    def over(self, frame: Frame) -> Sums:
        values, scores = frame.values, np.zeros(frame.values.shape[1])
        classes, labels, sizes = np.unique(frame.labels, return_inverse=True, return_counts=True)
        if len(classes) < 2:
            return (scores,)
        for label, size in enumerate(sizes):
            hit = labels == label
            own, alike = np.where(hit, np.cumsum(hit) - 1, -1), values[hit]
            near, _ = nearest(values, alike, self.neighbours, metric="cityblock", own=own)
            found = np.minimum(self.neighbours, size - hit)
            weights = np.where(hit, -1, size / (len(labels) - sizes[labels])) / found
            for place in range(found.max()):
                gaps = values - alike[near[:, place]]
                scores += (weights * (place < found)) @ np.abs(gaps, out=gaps)
        return (scores,)


class ReliefF(Univariate):
    neighbours: int = Field(5, ge=1, le=_MAX_NEIGHBOURS)

    async def scores(self, fit: Fit) -> Floats:
        task = SumNeighbourGaps(view=fit.view, neighbours=self.neighbours)
        (total,) = await fit.federation.sum(task)
        if not total.any():
            raise LocalError(
                "no_neighbours",
                f"Model {fit.view.model}: ReliefF needs a site with {max(2, fit.min_cell)} "
                "training patients in each of two classes. Use another selector, such as `fscr`.",
            )
        return total / fit.patients

    def allowance(self) -> Allowance:
        return {SumNeighbourGaps: 1}

    def describe(self) -> str:
        return (
            f"ReliefF within each site, with {self.neighbours} neighbours, "
            f"to at most {self.features} features"
        )
