"""The share of each feature's variance that lies between batches, from one round of sums."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import numpy as np

from fedmarker.evaluation.assessment import Assessment, Study
from fedmarker.evaluation.site_effects.release import (
    BatchMoments,
    MeasureShift,
    harmonizing,
    is_measurable,
    measured_sites,
)
from fedmarker.evaluation.site_effects.results import BatchVariance, SiteEffects
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.task import Allowance
from fedmarker.methods.adaptation import split_at_combat
from fedmarker.methods.view import Floats, View

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan


class SiteVariance(Assessment):
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        models = len(harmonizing(plan))
        return {
            MeasureShift: models * (site in measured_sites(plan)),
            BatchMoments: models * (site in plan.sites.train),
        }

    async def assess(self, plan: "Plan", study: Study) -> None:
        names = harmonizing(plan)
        views = (study.models[name].predictors[0].view for name in names)
        effects = await together(_site_effects(plan, view) for view in views)
        study.results.site_effects = dict(zip(names, effects, strict=True))


async def _site_effects(plan: "Plan", final: View) -> SiteEffects:
    own = (view for view in final.with_feeding() if view.model == final.model)
    whole = next((view for view in own if is_measurable(plan, view)), None)
    if not whole or not (parts := split_at_combat(whole)):
        return SiteEffects(
            reason="The model harmonizes no feature, or only what takes a network's pass over "
            "the scans."
        )
    view = whole.with_steps(*parts[0].steps, parts[1])
    asked: list[Coroutine[Any, Any, Any]] = [
        Federation(measured_sites(plan)).each(MeasureShift(view=view))
    ]
    if plan.sites.train:
        asked.append(Federation(plan.sites.train).sum(BatchMoments(view=view)))
    sites, *training = await together(asked)
    sums = [*training, *(site.sums for site in sites.values() if site.sums)]
    counts, moments, left_out = (np.sum(each, axis=0) for each in zip(*sums, strict=True))
    n, batches = map(round, counts)
    shifts = {name: site.shifts for name, site in sites.items() if site.shifts}
    moments = moments[..., left_out < 0.5]
    effects = SiteEffects(
        features=moments.shape[-1],
        batches=batches,
        n=n,
        lacks=[name for name in sites if name not in shifts],
    )
    if not 1 < batches < n or not effects.features:
        effects.reason = "Too few sites, scanners or features could be compared."
        return effects
    effects.before, effects.after = (
        _variance(stage, n, batches, {name: both[i] for name, both in shifts.items()})
        for i, stage in enumerate(moments)
    )
    return effects


def _variance(moments: Floats, n: int, batches: int, shifts: dict[str, float]) -> BatchVariance:
    from scipy.special import betainc

    between, total = moments[1:] - moments[0] ** 2 / n
    eta = np.divide(between, total, out=np.zeros_like(total), where=total > 0).clip(0, 1)
    # The F test, in terms of eta squared.
    p = betainc((n - batches) / 2, (batches - 1) / 2, 1 - eta)
    return BatchVariance(
        percentiles=np.percentile(eta, range(101)).tolist(),
        mean=float(eta.mean()),
        significant=float((p < 0.05).mean()),
        shifts=shifts,
    )
