"""What the first rounds of a study would find, and what all its rounds would cost."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.evaluation.catalog import ASSESSMENTS
from fedmarker.methods.view import Layout, Split
from fedmarker.planning.dry_run import DryRun, Fitting
from fedmarker.planning.meter import Usage, in_lockstep, metered
from fedmarker.planning.stand_in import StandIn
from fedmarker.study.plan import Plan
from fedmarker.study.survey import Describe, agree_layout, check_declared
from fedmarker.study.training import check_leave_one_out, count_blocks, in_order

Layouts = dict[str, tuple[Layout, ...]]

_ANSWER_BYTES = 2500
"""About what a site says of one model and outcome, and what it is asked beside the model."""
_ASSESSING_ROUNDS = 4
"""What a hazard ratio typically takes. Other assessments take fewer."""


@dataclass(frozen=True)
class Forecast:
    fits: dict[str, int]
    rounds: int
    most_rounds: int
    training: Usage
    """The bytes of the largest training site."""
    validating: Usage


def survey(plan: Plan, sites: Mapping[str, StandIn]) -> Layouts:
    """The study's own first round and count of blocks. Raises what they would."""
    descriptions, faults = {}, []
    for name, site in sites.items():
        try:
            descriptions[name] = Describe().of_table(site)
            if plan.sites.train == (name,):
                check_leave_one_out(site)
        except LocalError as error:
            faults.append(f"Site {name}: {error}")
    if faults:
        raise FedmarkerError("\n".join(faults))
    check_declared(plan, descriptions)
    if plan.saved():
        return {}
    metered(count_blocks(plan, {outcome.key: plan.splits() for outcome in plan.outcomes}), sites)
    return {
        name: tuple(agree_layout(plan, own, descriptions) for own in model.variants())
        for name, model in plan.models.items()
    }


def forecast(plan: Plan, sites: Mapping[str, StandIn], layouts: Layouts) -> Forecast:
    groups = in_order(plan, list(plan.models))
    if saved := plan.saved():
        models = {
            n: Fitting(Usage(), 0, 0, model.path.stat().st_size) for n, model in saved.items()
        }
        large = [name for name, model in saved.items() if model.has_network]
    else:
        few = {name: sites[name].for_dry_run() for name in plan.sites.train}
        run = DryRun(plan, few, layouts, splits_of(plan, sites))
        models = {name: run.fitting(name) for group in groups for name in group}
        large = list(plan.networks())
    answers = _ANSWER_BYTES * sum(len(plan.outcomes_of(name)) for name in plan.models)
    size = sum(model.size for model in models.values())

    training, most = Usage(), 0
    if len(plan.sites.train) == 1:
        start = sum(models[name].size / len(plan.outcomes_of(name)) for name in large)
        training, most = Usage(1, size + answers, start + answers), 1
    elif plan.sites.train:
        evaluated = len(plan.splits()) - 1
        training, most = Usage(1, answers, answers + evaluated * (size - _sum(models, large))), 1
        for group in groups:
            # Cross-validation takes a round, and so do the final ComBat parameters.
            closing = bool(evaluated) + any(plan.models[name].harmonize for name in group)
            usages = [models[name].usage for name in group]
            in_turn = group[0] in large
            training += (sum(usages, Usage()) if in_turn else in_lockstep(usages)) + Usage(closing)
            bounds = [models[name].most_rounds for name in group]
            most += (sum(bounds) if in_turn else max(bounds)) + closing

    validating = (len(large) < len(models)) + sum(len(plan.outcomes_of(name)) for name in large)
    around = 2 + validating * bool(plan.sites.validate_)  # the first and the last round
    assessing = max(
        sum(each.allowance(plan, site).values()) for each in ASSESSMENTS for site in plan.sites.all
    )
    return Forecast(
        fits={name: models[name].fits for name in plan.models},
        rounds=round(around + training.rounds + min(assessing, _ASSESSING_ROUNDS)),
        most_rounds=around + most + assessing,
        training=training,
        validating=Usage(0, answers, size + answers),
    )


def splits_of(plan: Plan, sites: Mapping[str, StandIn]) -> list[Split]:
    """Only a lone training site leaves out single patients."""
    first = sites[plan.sites.all[0]]
    return plan.splits(np.flatnonzero(first.labelled).tolist())


def _sum(models: Mapping[str, Fitting], names: list[str]) -> float:
    return sum(models[name].size for name in names)
