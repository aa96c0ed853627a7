"""What sites release of a final model's features, before and after its ComBat step."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fedmarker.evaluation.baseline.columns import MAX_CODES
from fedmarker.federation.task import Answer, SiteTask, Sums, SumTask
from fedmarker.federation.wire import Array, Shared
from fedmarker.methods.adaptation import split_at_combat
from fedmarker.methods.view import Floats, Split, View

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan
    from fedmarker.study.site_data import SiteData


def measured_sites(plan: "Plan") -> tuple[str, ...]:
    """A validation site's sums are not masked, so the plan must ask for them."""
    return plan.sites.all if plan.evaluation.site_effects else plan.sites.train


def harmonizing(plan: "Plan") -> list[str]:
    """The models whose site effects are reported."""
    if plan.evaluation.site_effects is False:
        return []
    several = len(measured_sites(plan)) > 1
    return [
        name
        for name, model in plan.models.items()
        if model.harmonize and not model.privacy and (several or model.batch())
    ]


def is_measurable(plan: "Plan", view: View) -> bool:
    """Whether the plan covers this view, and it needs no pass over the scans."""
    plain = view.model in harmonizing(plan) and view.split == Split()
    sources = (own.layout.source for own in view.with_feeding())
    return plain and bool(split_at_combat(view)) and not any(s and s.crop for s in sources)


class _Measured(NamedTuple):
    counts: Floats
    """Patients, and batches."""
    moments: Floats
    """Before and after; the sum, its batches' squared sums over their sizes, and the squares."""
    left_out: Floats
    """1 for a feature that is withheld."""
    shifts: tuple[float, float] | None = None


def _measure(site: "SiteData", view: View) -> _Measured:
    parts = split_at_combat(view)
    assert parts
    step, frame, min_cell = parts[1], site.frame(parts[0]), site.plan.min_cell
    rows = frame.training if site.trains else np.ones(len(frame.values), bool)
    features = len(step.features)
    nothing = _Measured(np.zeros(2), np.zeros((2, 3, features)), np.zeros(features))
    if rows.sum() < min_cell:
        return nothing
    values = frame.values[rows]
    stages = np.stack([own[:, step.features] for own in (values, step.apply(frame)[rows])])
    left_out = np.zeros(features, bool)
    if min_cell > 1 and not view.layout.source:
        # A coded column's sums would give back the counts that the baseline table withholds.
        kinds = 1 + (np.diff(np.sort(stages[0], axis=0), axis=0) != 0).sum(axis=0)
        left_out = kinds <= MAX_CODES + 1
    stages -= step.intercept + values[:, step.covariates] @ step.slopes
    stages /= step.sd
    if left_out.all() or not np.isfinite(stages).all():
        return nothing
    stages[..., left_out] = 0

    _, batch, sizes = np.unique(frame.batches[rows], return_inverse=True, return_counts=True)
    batch = np.where(sizes[batch] < min_cell, sizes.argmax(), batch)
    members = (np.unique(batch)[:, None] == batch).astype(np.float64)
    sums, sizes = members @ stages, members.sum(axis=1, keepdims=True)
    squares = np.einsum("spf,spf->sf", stages, stages)
    moments = np.stack([sums.sum(axis=1), (sums**2 / sizes).sum(axis=1), squares], axis=1)
    before, after = (abs(sums).sum(axis=(1, 2)) / len(batch) / (~left_out).sum()).tolist()
    return _Measured(
        np.array([len(batch), len(members)], float), moments, 1.0 * left_out, (before, after)
    )


_MOMENTS = (
    "each harmonized feature's sum, sum of squares and sum of squared scanner means, before and "
    "after the final ComBat step"
)


class BatchMoments(SumTask):
    kind = "batch_moments"
    releases = f"For the report on site effects, over the training patients: {_MOMENTS}."
    view: Shared[View]

    def run(self, site: "SiteData") -> Sums:
        return _measure(site, self.view)[:3]


class Shift(Answer):
    kind = "shift"
    shifts: tuple[float, float] | None
    sums: tuple[Array, ...]


class MeasureShift(SiteTask[Shift]):
    kind = "measure_shift"
    releases = (
        "For the report on site effects, this site's mean distance from ComBat's target, before "
        f"and after. From a validation site also, over all its patients and unmasked: {_MOMENTS}."
    )
    view: Shared[View]

    def run(self, site: "SiteData") -> Shift:
        own = _measure(site, self.view)
        return Shift(shifts=own.shifts, sums=() if site.trains else own[:3])
