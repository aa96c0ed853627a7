"""All models of an outcome, and the tumour's volume alone, against each other."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from fedmarker.evaluation.assessment import Assessment, Study, cohorts, holds_scores
from fedmarker.evaluation.comparison.delong import PairedAucs, adjust_by_holm
from fedmarker.evaluation.comparison.results import (
    VOLUME,
    CohortComparison,
    Comparators,
    Comparison,
    Pair,
)
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.features.volume import FEATURE
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.task import Allowance, Answer, SiteTask
from fedmarker.methods.view import Floats
from fedmarker.study.patients import stacked
from fedmarker.study.plan import Plan
from fedmarker.study.site_data import SiteData


class Compared(Answer):
    kind = "compared"
    held_out: PairedAucs | None = None
    """Larger tumours count as positive here."""
    trend: PairedAucs | None = None
    """At a training site, the volume's AUC over all its patients."""


class CompareModels(SiteTask[Compared]):
    kind = "compare_models"
    releases = (
        "For paired tests, an outcome's AUCs on held-out patients with their covariances: of each "
        "model, and of the tumour's volume alone if the plan compares with that. From a training "
        "site also the volume's AUC over all its patients."
    )
    outcome: str

    def run(self, site: SiteData) -> Compared:
        plan, held_out, trend = site.plan, None, None
        if self.outcome not in _outcomes(plan):
            return Compared()
        volumes = _volumes(site, self.outcome)
        if holds_scores(plan, site.name):
            each = {m: HeldOut.load(site, m, self.outcome) for m in _models(plan, self.outcome)}
            held, scores = next(iter(each.values())), {m: own.scores for m, own in each.items()}
            if volumes is not None:
                scores[VOLUME] = volumes[held.rows]
            held_out = PairedAucs.of(held, scores, plan.min_cell)
        if site.trains and volumes is not None:
            labels, rows = site.labels[self.outcome], np.arange(len(volumes))
            whole = HeldOut(rows=rows, scores=volumes, called=rows, labels=labels, splits=0 * rows)
            trend = PairedAucs.of(whole, {VOLUME: volumes}, plan.min_cell)
        return Compared(held_out=held_out, trend=trend)


class PairedTests(Assessment):
    def allowance(self, plan: Plan, site: str) -> Allowance:
        return {CompareModels: sum(site in _asked(plan, key) for key in _outcomes(plan))}

    async def assess(self, plan: Plan, study: Study) -> None:
        await together(self._compare(plan, key, study) for key in _outcomes(plan))

    async def _compare(self, plan: Plan, outcome: str, study: Study) -> None:
        answers = await Federation(_asked(plan, outcome)).each(CompareModels(outcome=outcome))
        results = study.results.comparators.setdefault(outcome, Comparators())
        found = {site: answer.held_out for site, answer in answers.items()}
        if _has_volume(plan, outcome):
            trend = PairedAucs.combine([own.trend for own in answers.values() if own.trend])
            results.volume_direction = "smaller" if trend and trend.values[0] < 0.5 else "larger"
        if results.volume_direction == "smaller":
            found = {site: own.reversed(VOLUME) if own else None for site, own in found.items()}
        for cohort, federation in cohorts(plan).items():
            own = {site: found[site] for site in federation.sites}
            with_volume = _gives_volume(plan, outcome, federation.sites[0])
            if with_volume or len(_models(plan, outcome)) > 1:
                setattr(results, cohort, _cohort(own, plan.min_cell, with_volume))


def _models(plan: Plan, outcome: str) -> list[str]:
    return [name for name in plan.models if plan.outcome(outcome) in plan.outcomes_of(name)]


def _has_volume(plan: Plan, outcome: str) -> bool:
    """One score cannot tell more than two classes apart."""
    return plan.volume_part() is not None and len(plan.outcome(outcome).class_names) == 2


def _gives_volume(plan: Plan, outcome: str, site: str) -> bool:
    """If every model is private, no exact figure of an input leaves a training site."""
    guarded = site in plan.sites.train and plan.all_private
    return _has_volume(plan, outcome) and not guarded


def _outcomes(plan: Plan) -> list[str]:
    """Those with something to compare."""
    keys = [outcome.key for outcome in plan.outcomes] if cohorts(plan) else []
    return [key for key in keys if len(_models(plan, key)) + _has_volume(plan, key) > 1]


def _asked(plan: Plan, outcome: str) -> tuple[str, ...]:
    sites = plan.sites.all
    return tuple(s for s in sites if holds_scores(plan, s) or _gives_volume(plan, outcome, s))


def _volumes(site: SiteData, outcome: str) -> Floats | None:
    """A column. None unless every patient with that outcome has one."""
    if not (part := site.plan.volume_part()) or not _gives_volume(site.plan, outcome, site.name):
        return None
    features = stacked(part.extractor, site.patients.extracted[part])
    volumes = features[:, [part.extractor.names().index(FEATURE)]]
    return volumes if np.isfinite(volumes[site.labels[outcome] >= 0]).all() else None


def _cohort(
    sites: Mapping[str, PairedAucs | None], min_cell: int, with_volume: bool
) -> CohortComparison:
    combined = PairedAucs.combine([own for own in sites.values() if own])
    return CohortComparison(
        **dict(_comparison(combined, min_cell, with_volume)),
        sites={name: _comparison(own, min_cell, with_volume) for name, own in sites.items()},
    )


def _comparison(aucs: PairedAucs | None, min_cell: int, with_volume: bool) -> Comparison:
    if aucs is None:
        return Comparison(withheld=f"Fewer than {min_cell} patients of one class at a site.")
    pairs = [
        Pair(first=first, second=second, difference=aucs.difference(first, second))
        for first, second in combinations(aucs.names, 2)
    ]
    adjust_by_holm(pair.difference for pair in pairs)
    lacking = with_volume and VOLUME not in aucs.names
    return Comparison(
        n=aucs.n,
        aucs={name: aucs.estimate(name) for name in aucs.names},
        pairs=pairs,
        withheld="The volume of some patient's tumour could not be measured." if lacking else None,
    )
