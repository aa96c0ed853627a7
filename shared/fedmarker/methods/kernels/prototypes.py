"""Prototypes: the means of small groups of patients, which stand in for their rows.

Patients whom their own site cannot group are merged with the other sites' of that fold and class,
in a masked sum. None is dropped: a class's total less its prototypes would give that patient.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.federation.lockstep import together
from fedmarker.federation.task import Allowance, Answer, Sums, SumTask
from fedmarker.federation.wire import Array, Shared
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.kernels.grouping import (
    LEFT_OVER,
    Indices,
    grouping,
    is_lone,
    stands_alone,
    too_few,
)
from fedmarker.methods.kernels.once import once, steps_key
from fedmarker.methods.method import Fit
from fedmarker.methods.view import FittingTask, Floats, Frame, Split, View

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData


class CountLeftOver(SumTask):
    kind = "count_left_over"
    releases = (
        "For each fold and class, or combination of several outcomes' classes, how many patients "
        "are too few to form a prototype here."
    )
    owner: str

    @property
    def model(self) -> str:
        return self.owner

    def run(self, site: "SiteData") -> Sums:
        counts = grouping(site, Split()).left_over()
        return ((counts * (not stands_alone(site))).astype(np.int32),)


def _places(site: "SiteData", view: View, short: Indices) -> tuple[Indices, Indices]:
    """Each training patient's group, and block."""
    own = grouping(site, view.split)
    if stands_alone(site):
        short = too_few(own.left_over(), site.plan.min_cell)
    rows = (site.labels[view.outcome] >= 0) & ~site.held_out(view.split)
    return own.topped_up(short)[rows], own.blocks[list(site.labels).index(view.outcome), rows]


def _totals(members: NDArray[np.bool_], frame: Frame) -> Sums:
    """For each row of `members`: how many they are, and the sums of their labels and values."""
    counts = members.astype(np.int32)
    return counts.sum(axis=1, dtype=np.int32), counts @ frame.labels, counts @ frame.values


class Groups(Answer):
    kind = "prototype_groups"
    sizes: Array
    label_sums: Array
    sums: Array


class SumGroups(FittingTask[Groups]):
    kind = "sum_groups"
    releases = (
        "Prototypes, unmasked, which go into the model: for groups of at least `min_cell` similar "
        "training patients of one class, their number, class and mean of each selected input."
    )
    short: Array
    """The blocks that must add a group to their left-over patients."""

    def run(self, site: "SiteData") -> Groups:
        return self.over(site.training(self.view.model_copy(update={"balance": None})), site)

    def over(self, frame: Frame, site: "SiteData") -> Groups:
        groups, blocks = _places(site, self.view, self.short)
        members = groups == np.unique(groups[groups != LEFT_OVER])[:, None]
        if stands_alone(site):
            left = groups == LEFT_OVER
            members = np.vstack([members, left & (blocks == np.unique(blocks[left])[:, None])])
        stays_inside = is_lone(site) and self.view.split != Split()
        members = members[stays_inside | (members.sum(axis=1) >= site.plan.min_cell)]
        sizes, label_sums, sums = _totals(members, frame)
        return Groups(sizes=sizes, label_sums=label_sums, sums=sums)


class SumLeftOver(SumTask):
    kind = "sum_left_over"
    releases = (
        "For each fold and class, the number of training patients who are in no prototype here, "
        "and their sum of each selected input. The total over sites is of at least `min_cell`."
    )
    view: Shared[View]
    short: Array

    @property
    def model(self) -> str:
        return self.view.model

    def run(self, site: "SiteData") -> Sums:
        groups, blocks = _places(site, self.view, self.short)
        each = grouping(site, self.view.split).per_outcome
        left = (groups == LEFT_OVER) & (not stands_alone(site))
        frame = site.training(self.view.model_copy(update={"balance": None}))
        return _totals(left & (blocks % each == np.arange(each)[:, None]), frame)


@dataclass(frozen=True)
class Prototypes:
    points: Floats
    labels: Indices
    sizes: Indices

    def weights(self, fit: Fit) -> Floats:
        """The patients that each stands for, with the classes weighted or resampled."""
        factors = fit.class_counts / np.bincount(self.labels, self.sizes, fit.view.classes)
        weights: Floats = self.sizes * factors[self.labels]
        return weights


async def prototypes(fit: Fit) -> Prototypes:
    found = await once(fit, ("prototypes", steps_key(fit)), lambda: _gather(fit))
    if len(np.unique(found.labels)) < fit.view.classes:
        raise LocalError(
            "no_prototype",
            f"Model {fit.view.model} has a class with no prototype, as no site has {fit.min_cell} "
            "of its patients in a fold. Use fewer folds, or `masking: true`.",
        )
    return found


async def _gather(fit: Fit) -> Prototypes:
    federation, left_over = fit.federation, np.zeros(0, np.int64)
    if len(federation.sites) > 1 and fit.min_cell > 1:
        count = CountLeftOver(owner=fit.view.model)
        (left_over,) = await once(fit, "left_over", lambda: federation.sum(count))
    short = too_few(left_over, fit.min_cell)

    async def own() -> list[Sums]:
        answers = await federation.each(SumGroups(view=fit.view, short=short))
        return [(groups.sizes, groups.label_sums, groups.sums) for groups in answers.values()]

    async def merged() -> list[Sums]:
        task = SumLeftOver(view=fit.view, short=short)
        return [await federation.sum(task)] if left_over.any() else []

    sites, across = await together([own(), merged()])
    sizes, label_sums, sums = map(np.concatenate, zip(*sites, *across, strict=True))
    held = sizes > 0
    points, labels = sums[held] / sizes[held, None], label_sums[held] // sizes[held]
    order = np.lexsort((*points.T[:3], labels))  # so that a model does not tell their sites
    return Prototypes(points[order], labels[order].astype(np.int64), sizes[held][order])


class OnPrototypes(Classifier):
    def allowance(self) -> Allowance:
        return {CountLeftOver: 1, SumGroups: 1, SumLeftOver: 1}
