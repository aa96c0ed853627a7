"""What a plan's parts must have in common. Each fault is a ValueError that gives the fix."""

import math
from typing import TYPE_CHECKING

from fedmarker.options import unknown
from fedmarker.privacy.levels import MAX_LEVELS
from fedmarker.study.columns import BOOKKEEPING
from fedmarker.study.names import check_distinct
from fedmarker.tables.rows import name_key

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan


def check_models(plan: "Plan") -> None:
    for name in plan.models:
        _check_outcomes(plan, name)
        _check_columns(plan, name)
        _check_scores(plan, name)
    for column in plan.report_columns():
        if name_key(column) in {*plan.outcome_columns(), *BOOKKEEPING}:
            raise ValueError(
                f"{column!r} holds outcomes, ids or files, and cannot be a `report`; name another"
            )
    _check_baseline(plan)
    _check_subgroups(plan)
    for combat in plan.combats():
        if combat.reference and not any(map(combat.refers_to, plan.sites.train)):
            raise ValueError(f"ComBat's reference {combat.reference!r} is not a training site")
        if combat.reference and plan.validation.leave_one_site_out:
            raise ValueError(
                "leave_one_site_out would hold out ComBat's reference; drop one of the two"
            )


def _check_baseline(plan: "Plan") -> None:
    columns = list(plan.evaluation.baseline or ())
    check_distinct("baseline column", columns)
    others = map(name_key, (plan.validation.column or "", *plan.report_columns()))
    reserved = {*BOOKKEEPING, *plan.outcome_columns(), *others}
    for column in columns:
        if name_key(column) in reserved:
            raise ValueError(
                f"{column!r} holds outcomes, ids, files, folds or reports, and cannot be in "
                "`evaluation.baseline`; take it out"
            )
        if "*" in column:
            raise ValueError(f"`evaluation.baseline` takes no wildcard; spell out {column!r}")


def _check_subgroups(plan: "Plan") -> None:
    reserved = {*BOOKKEEPING, *map(name_key, plan.report_columns())}
    for column, cuts in plan.evaluation.subgroups.items():
        if "*" in column or name_key(column) in reserved:
            raise ValueError(
                f"{column!r} is a wildcard or holds ids, sites, files or reports, and cannot be in "
                "`evaluation.subgroups`; take it out"
            )
        if len(cuts) >= MAX_LEVELS or not all(map(math.isfinite, cuts)):
            raise ValueError(f"give the subgroups of {column!r} under {MAX_LEVELS} finite cuts")


def _check_outcomes(plan: "Plan", name: str) -> None:
    model, keys = plan.models[name], [outcome.key for outcome in plan.outcomes]
    check_distinct("outcome", list(model.outcomes))
    for key in model.outcomes:
        if key not in keys:
            raise ValueError(f"model {name} has an {unknown('outcome', key, keys)}")
    several = any(len(outcome.class_names) > 2 for outcome in plan.outcomes_of(name))
    if several and model.privacy and name not in plan.networks():
        raise ValueError(
            f"model {name} is private, and takes binary outcomes only; list them as its `outcomes`"
        )


def _check_columns(plan: "Plan", name: str) -> None:
    model, reports = plan.models[name], set(map(name_key, plan.report_columns()))
    for column in model.named_columns():
        if name_key(column) in plan.outcome_columns():
            raise ValueError(
                f"model {name} uses the outcome column {column!r} as an input, covariate "
                "or batch. That leaks the answer into the features: take it out"
            )
        if name_key(column) in reports:
            raise ValueError(
                f"model {name} uses the report {column!r} as a column, whose text values would "
                "leave the site. Give it as `report`"
            )
    spelled_out = (column for column in model.input_columns() if "*" not in column)
    if model.privacy and (advice := plan.ask_to_declare(spelled_out)):
        raise ValueError(advice)


def _check_scores(plan: "Plan", name: str) -> None:
    for other in plan.models[name].scores():
        if other not in plan.models:
            raise ValueError(f"in {name}'s `scores`: {unknown('model', other, plan.models)}")
        if plan.models[other].scores() or plan.models[other].privacy or other in plan.searches():
            raise ValueError(
                f"model {name} cannot take the scores of {other}. Name a model that is neither "
                "a search nor private, and takes no `scores` itself"
            )


def _check_alone(plan: "Plan") -> None:
    names = list(plan.evaluation.alone or ())
    check_distinct("model", names)
    for name in names:
        if name not in plan.models:
            raise ValueError(f"in `evaluation.alone`: {unknown('model', name, plan.models)}")
        if plan.models[name].privacy:
            raise ValueError(
                f"model {name} is private, and a fit alone would be outside its epsilon; take it "
                "out of `evaluation.alone`"
            )
    if names and (len(plan.sites.train) < 2 or len(plan.splits()) < 2):
        raise ValueError(
            "`evaluation.alone` needs several training sites and a `validation`; add those, or "
            "drop it"
        )


def check_validation(plan: "Plan") -> None:
    _check_alone(plan)
    validation, sites = plan.validation, plan.sites.train
    if validation.leave_one_site_out and len(sites) < 2:
        raise ValueError("leave_one_site_out needs at least two training sites")
    barred = plan.networks() or plan.private_models() or plan.stacked()
    if validation.leave_one_out and (len(sites) > 1 or barred):
        raise ValueError(
            "leave_one_out is for one training site, and models that are neither networks nor "
            "private nor take `scores`. Use `folds` instead"
        )
    for name in plan.models:
        least = plan.fewest_folds(name)
        if (validation.folds or least) < least:
            raise ValueError(f"model {name} has inner folds, which need `folds: {least}` or more")
