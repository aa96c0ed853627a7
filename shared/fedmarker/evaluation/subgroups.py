"""The AUC within the levels or ranges of the plan's `evaluation.subgroups`."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.evaluation.assessment import Assessment, Study, cohorts, holds_scores
from fedmarker.evaluation.auc import Auc, combine, stratified_auc
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.evaluation.metric_results import Subgroup, Subgroups
from fedmarker.evaluation.overlap import Members, releasable
from fedmarker.federation.lockstep import together
from fedmarker.federation.task import Allowance, Answer, SiteTask
from fedmarker.federation.wire import Message
from fedmarker.privacy.levels import MAX_LEVELS, looks_identifying, shared_levels

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan
    from fedmarker.study.site_data import SiteData

MAX_CODES = 10
"""A column of numbers with more values than this needs cuts."""


class Part(Message):
    level: str | None
    n: int
    auc: Auc | None


Columns = dict[str, tuple[Part, ...] | str]
"""Each column's groups, or why it has none."""


class SubgroupAucs(Answer):
    kind = "subgroup_aucs"
    models: dict[str, dict[str, Columns]]
    """By model and outcome."""


class EvaluateSubgroups(SiteTask[SubgroupAucs]):
    kind = "evaluate_subgroups"
    releases = (
        "For each value or range of the plan's subgroup columns that enough patients share: its "
        "name, its number of held-out patients of each class, and each model's AUC among them."
    )

    def run(self, site: "SiteData") -> SubgroupAucs:
        plan = site.plan
        columns = {name: _groups(site, name) for name in plan.evaluation.subgroups}
        models: dict[str, dict[str, Columns]] = {name: {} for name in plan.models}
        for name, outcomes in models.items():
            for outcome in plan.outcomes_of(name):
                held = HeldOut.load(site, name, outcome.key).known()
                outcomes[outcome.key] = subgroup_aucs(held, columns, plan.min_cell)
        return SubgroupAucs(models=models)


def ranges(cuts: Iterable[float]) -> dict[str, tuple[float, float]]:
    named = {}
    for low, high in pairwise([-np.inf, *sorted(set(cuts)), np.inf]):
        below = f"< {high:.15g}" if low == -np.inf else f"{low:.15g} to < {high:.15g}"
        named[f"≥ {low:.15g}" if high == np.inf else below] = (low, high)
    return named


def _groups(site: "SiteData", column: str) -> dict[str, Members] | str:
    plan, table = site.plan, site.patients.table
    if table.find(column) is None:
        return "The site's table has no such column."
    try:
        if cuts := plan.evaluation.subgroups[column]:
            values = table.numbers(column)
            return {name: (a <= values) & (values < b) for name, (a, b) in ranges(cuts).items()}
        numeric, texts = table.kind(column) == "number", site.patients.levels(column)
    except LocalError:
        return "Not every value is a plain number. Correct the table, or take the cuts out."
    if numeric and len(set(texts) - {""}) > MAX_CODES:
        return f"The column has over {MAX_CODES} different numbers. Give it cuts in the plan."
    levels = shared_levels(texts.tolist(), plan.min_cell)
    if len(levels) > MAX_LEVELS or any(map(looks_identifying, levels)):
        return "Its values are too many, or look like identifiers, dates or free text. Recode it."
    return {level: texts == level for level in levels}


def subgroup_aucs(
    held: HeldOut, columns: dict[str, dict[str, Members] | str], min_cell: int
) -> Columns:
    """`held` has known outcomes only. The groups are over the site's whole table."""
    groups = {
        (column, level): members[held.rows]
        for column, levels in columns.items()
        if not isinstance(levels, str)
        for level, members in sorted(levels.items(), key=lambda own: -own[1][held.rows].sum())
    }
    allowed = releasable(groups, held.labels, min_cell)
    found: Columns = {}
    for column, levels in columns.items():
        if isinstance(levels, str):
            found[column] = levels
        elif own := {
            level: groups[column, level] for level in levels if (column, level) in allowed
        }:
            named = [*own.items(), (None, ~np.logical_or.reduce(list(own.values())))]
            found[column] = tuple(
                _part(level, held.take(members), min_cell)
                for level, members in named
                if members.any()
            )
        else:
            found[column] = (
                f"Each group is empty, or would single out fewer than {min_cell} patients of a "
                "class, alone or with the site's total and the columns before it."
            )
    return found


def _part(level: str | None, held: HeldOut, min_cell: int) -> Part:
    auc = stratified_auc(held.strata())
    enough = auc and auc.disjoint_pairs >= min_cell
    return Part(level=level, n=len(held.rows), auc=auc if enough else None)


class SubgroupAssessment(Assessment):
    def allowance(self, plan: "Plan", site: str) -> Allowance:
        return {EvaluateSubgroups: bool(plan.evaluation.subgroups) * holds_scores(plan, site)}

    async def assess(self, plan: "Plan", study: Study) -> None:
        asked = cohorts(plan) if plan.evaluation.subgroups else {}
        answers = await together(sites.each(EvaluateSubgroups()) for sites in asked.values())
        for cohort, sites in zip(asked, answers, strict=True):
            for name, model in study.results.models.items():
                for outcome, results in model.by_outcome().items():
                    own = {site: answer.models[name][outcome] for site, answer in sites.items()}
                    if metrics := getattr(results, cohort):
                        metrics.subgroups = [
                            _combined(column, cuts, own)
                            for column, cuts in plan.evaluation.subgroups.items()
                        ]


def _combined(column: str, cuts: Sequence[float], sites: dict[str, Columns]) -> Subgroups:
    answers = {site: columns[column] for site, columns in sites.items()}
    given = {site: parts for site, parts in answers.items() if not isinstance(parts, str)}
    parts = [part for own in given.values() for part in own]
    levels = ranges(cuts) if cuts else sorted({part.level for part in parts if part.level})
    alike = ([part for part in parts if part.level == level] for level in (*levels, None))
    return Subgroups(
        column=column,
        groups=[_subgroup(own) for own in alike if own],
        sites={site: [_subgroup([part]) for part in own] for site, own in given.items()},
        withheld={site: why for site, why in answers.items() if isinstance(why, str)},
    )


def _subgroup(parts: Sequence[Part]) -> Subgroup:
    auc = combine([part.auc for part in parts if part.auc])
    n = sum(part.n for part in parts)
    return Subgroup(level=parts[0].level, n=n, auc=auc.estimate() if auc else None)
