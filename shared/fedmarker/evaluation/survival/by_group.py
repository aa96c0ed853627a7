"""The assessment: one round for tables and tests, and about two more for the hazard ratios."""

from collections.abc import Coroutine, Mapping
from typing import TYPE_CHECKING, Any

from fedmarker.evaluation.assessment import Assessment, Cohort, Study, cohorts, holds_scores
from fedmarker.evaluation.survival.concordance import c_index
from fedmarker.evaluation.survival.curves import GROUPS, kaplan_meier
from fedmarker.evaluation.survival.follow_up import analyses
from fedmarker.evaluation.survival.hazards import MOST_STEPS, CoxSearch, has_finite_ratio, log_rank
from fedmarker.evaluation.survival.results import CohortSurvival, SurvivalResults, SurvivalSite
from fedmarker.evaluation.survival.tasks import CountSurvival, Followed, SumSurvival, TellSurvival
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.sums import pack, total
from fedmarker.federation.task import Allowance, Sums

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan

_OTHER_UNIT = 10


class SurvivalByGroup(Assessment):
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        if not analyses(plan) or not holds_scores(plan, site):
            return {}
        return {CountSurvival: 1, SumSurvival if _sums(plan, site) else TellSurvival: MOST_STEPS}

    async def assess(self, plan: "Plan", study: Study) -> None:
        if not (wanted := analyses(plan)):
            return
        federations = cohorts(plan)
        found = await together(_cohort(plan, sites) for sites in federations.values())
        for place, (entry, model) in enumerate(wanted):
            own: dict[Cohort, CohortSurvival] = {
                cohort: each[place] for cohort, each in zip(federations, found, strict=True)
            }
            study.results.models[model].survival[entry.key] = SurvivalResults(
                time=entry.time,
                event=entry.event,
                unit=entry.unit,
                cv=own.get("cv"),
                external=own.get("external"),
            )


def _sums(plan: "Plan", site: str) -> bool:
    return site in plan.sites.train and len(plan.sites.train) > 1


async def _total(plan: "Plan", sites: Federation, at: dict[int, float], first: bool) -> Sums:
    if _sums(plan, sites.sites[0]):
        return await sites.sum(SumSurvival(log_ratios=at, first=first))
    answers = await sites.each(TellSurvival(log_ratios=at, first=first))
    return total([pack([answer.sums]) for answer in answers.values()])[0]


async def _cohort(plan: "Plan", sites: Federation) -> list[CohortSurvival]:
    wanted = analyses(plan)
    start = dict.fromkeys(range(len(wanted)), 0.0)
    asked: list[Coroutine[Any, Any, Any]] = [
        sites.each(CountSurvival()),
        _total(plan, sites, start, first=True),
    ]
    tables, (cox, ranks, pairs) = await together(asked)

    searches = {place: CoxSearch() for place in start if has_finite_ratio(ranks[place])}
    going = searches
    for step in range(1, MOST_STEPS + 1):
        for place, search in going.items():
            search.advance(cox[place])
        going = {place: search for place, search in going.items() if not search.found}
        if not going or step == MOST_STEPS:
            break
        at = {place: search.log_ratio for place, search in going.items()}
        (cox,) = await _total(plan, sites, at, first=False)

    results = []
    for place, (entry, _) in enumerate(wanted):
        followed = {site: answer.analyses[place] for site, answer in tables.items()}
        result = _with_curves(followed, entry.grid, plan.min_cell)
        result.log_rank, result.c_index = log_rank(ranks[place]), c_index(pairs[place])
        result.hazard_ratio = searches[place].found if place in searches else None
        _explain(result, searched=place in searches)
        results.append(result)
    return results


def _with_curves(
    followed: Mapping[str, Followed | None], grid: tuple[float, ...], min_cell: int
) -> CohortSurvival:
    present = [own for own in followed.values() if own]
    result = CohortSurvival(
        n=sum(own.n for own in present),
        missing=sum(own.missing for own in present),
        compared=sum(own.n for own in present if own.compared),
        sites={name: _site(own, min_cell) for name, own in followed.items()},
    )
    tables = [own.table for own in present if own.table]
    scales = {name: own.table.scale for name, own in followed.items() if own and own.table}
    if scales and max(scales.values()) >= _OTHER_UNIT * min(scales.values()):
        shortest, *_, longest = sorted(scales, key=scales.__getitem__)
        result.warnings.append(
            f"Follow-up at {longest} is many times that at {shortest}. If their units differ, the "
            "curves and medians are wrong; the tests and the C-index are not affected."
        )
    # With all of each site's events in one interval, nothing is known of when they happened.
    timed = min_cell == 1 or any(len(table.events.ends) > 1 for table in tables)
    if tables and (timed or not any(table.events.counts.any() for table in tables)):
        result.curves, result.risk_times = kaplan_meier(tables, grid, min_cell)
    return result


def _site(own: Followed | None, min_cell: int) -> SurvivalSite:
    if own is None:
        return SurvivalSite(
            n=0, missing=0, withheld=["In no figure: its table lacks the time or the event column."]
        )
    few = "no" if min_cell == 1 else f"fewer than {min_cell}"
    reasons = [f"In no figure: it has {few} patients with follow-up."]
    if own.n >= min_cell:
        small = f"a predicted group has some events or censored patients, but {few}"
        causes = {
            f"Not in the curves: {small}.": own.table is None,
            f"Not in the tests or the C-index: it has {few} events.": not own.ranked,
            f"Not in the tests: a predicted group has {few} patients.": own.ranked > own.compared,
        }
        reasons = [reason for reason, holds in causes.items() if holds]
    return SurvivalSite(n=own.n, missing=own.missing, withheld=reasons)


def _explain(result: CohortSurvival, *, searched: bool) -> None:
    if absent := [group for group in GROUPS if group not in result.curves]:
        result.withheld["curves"] = (
            f"Too few patients or events to draw those called {' or '.join(absent)}."
        )
    untested = "No site has enough events while patients of both predicted groups are at risk."
    if not result.log_rank:
        result.withheld["log_rank"] = untested
    if not result.hazard_ratio:
        unbounded = "One group has no event while the other is at risk, so the ratio has no bound."
        result.withheld["hazard_ratio"] = (
            "The fit did not converge." if searched else unbounded if result.log_rank else untested
        )
    if not result.c_index:
        result.withheld["c_index"] = "No site has enough events that another patient outlived."
