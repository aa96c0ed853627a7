"""The baseline table, from one round."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from fedmarker.evaluation.assessment import Assessment, Study
from fedmarker.evaluation.baseline.columns import MAX_BY_DEFAULT, patterns
from fedmarker.evaluation.baseline.differences import differences
from fedmarker.evaluation.baseline.release import DescribeBaseline, Detail, SiteBaseline, SiteColumn
from fedmarker.evaluation.baseline.results import Baseline, BaselineColumn, Breakdown
from fedmarker.evaluation.baseline.samples import Sample
from fedmarker.federation.lockstep import Federation, together
from fedmarker.federation.task import Allowance
from fedmarker.study.columns import match_columns
from fedmarker.tables.rows import name_key

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan

_CUT_BACK: dict[Detail, str] = {
    "totals": "Training sites are not described by class: one has very few patients of a class",
    "nothing": "Training sites are not described: one has very few patients with this outcome",
}


class BaselineTable(Assessment):
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        return {DescribeBaseline: 1} if patterns(plan) else {}

    async def assess(self, plan: "Plan", study: Study) -> None:
        if not patterns(plan):
            return
        answers = await _ask(plan, study.baseline_detail)
        sites = {
            site: {name_key(name): column for name, column in answers[site].columns.items()}
            for site in plan.sites.all
        }
        outcome = plan.outcomes[0]
        table = Baseline(outcome=outcome.key, classes=list(outcome.class_names), columns=[])
        if why := _CUT_BACK.get(study.baseline_detail):
            table.notes.append(f"{why}, whom the others' figures and the fitting sums would show.")
        offered = [name for site in plan.sites.all for name in answers[site].columns]
        names = match_columns(patterns(plan), offered) if offered else []
        if not offered and not why and plan.evaluation.baseline is None:
            table.notes.append(
                f"The models' table inputs are over {MAX_BY_DEFAULT}, or none can be described. "
                "Name the table's columns in `evaluation.baseline`."
            )
        for name in plan.evaluation.baseline or names:
            key = name_key(name)
            given = {site: own[key] for site, own in sites.items() if key in own}
            if len({own.holds == "text" for own in given.values() if _has_values(own)}) > 1:
                table.notes.append(f"{name} holds text at one site and numbers at another.")
                given = {site: own for site, own in given.items() if own.holds != "numbers"}
            if given:
                table.columns.append(_column(plan, name, given))
            else:
                table.notes.append(f"No site has a column {name} that it can describe.")
        study.results.baseline = table


async def _ask(plan: "Plan", detail: Detail) -> dict[str, SiteBaseline]:
    training = () if detail == "nothing" else plan.sites.train
    asked = ((training, detail == "classes"), (plan.sites.validate_, True))
    parts = await together(
        Federation(sites).each(DescribeBaseline(by_class=split)) for sites, split in asked if sites
    )
    answers = {site: answer for part in parts for site, answer in part.items()}
    return {site: answers.get(site, SiteBaseline(columns={})) for site in plan.sites.all}


def _has_values(column: SiteColumn) -> bool:
    return column.holds != "codes" or any(cell.counts for cell in column.cells)


def _levels(given: Mapping[str, SiteColumn]) -> list[str] | None:
    """None for numbers."""
    holds = {own.holds for own in given.values()}
    if "numbers" in holds:
        return None
    levels = {level for own in given.values() for cell in own.cells for level in cell.counts}
    return sorted(levels) if "text" in holds else sorted(levels, key=float)


def _column(plan: "Plan", name: str, given: Mapping[str, SiteColumn]) -> BaselineColumn:
    classes, levels = plan.outcomes[0].class_names, _levels(given)
    cells = {site: given[site].cells if site in given else () for site in plan.sites.all}

    def overall(sites: Sequence[str]) -> Sample:
        return Sample({site: cells[site] for site in sites})

    def by_class(sites: Sequence[str]) -> list[Sample]:
        split = {site: cells[site] if len(cells[site]) == len(classes) else () for site in sites}
        places = range(len(classes))
        return [Sample({site: own[i : i + 1] for site, own in split.items()}) for i in places]

    def breakdown(sites: Sequence[str]) -> Breakdown:
        summaries = (sample.summary(levels) for sample in by_class(sites))
        return Breakdown(
            overall=overall(sites).summary(levels),
            classes=dict(zip(classes, summaries, strict=True)),
        )

    roles = {"train": plan.sites.train, "validate": plan.sites.validate_}
    groups = {role: sites for role, sites in (roles | {"all": plan.sites.all}).items() if sites}
    tests = {sites: differences(by_class(sites), levels) for sites in set(groups.values())}
    return BaselineColumn(
        name=name,
        kind="number" if levels is None else "levels",
        levels=levels or [],
        sites={site: breakdown([site]) for site in plan.sites.all},
        groups={role: breakdown(sites) for role, sites in groups.items()},
        between_classes={role: tests[sites] for role, sites in groups.items()},
        between_roles=differences(list(map(overall, roles.values())), levels),
    )
