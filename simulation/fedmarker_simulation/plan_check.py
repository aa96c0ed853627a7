"""What `fedmarker study check` says, a line at a time."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rich.filesize import decimal

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.planning.forecast import Forecast, Layouts, forecast, survey
from fedmarker.planning.made_up import WILDCARD_COLUMNS, made_up_tables
from fedmarker.planning.precision import interval_width
from fedmarker.planning.stand_in import StandIn, stand_ins
from fedmarker.privacy.accounting import epsilon_of
from fedmarker.study.plan import Plan
from fedmarker.study.privacy_cost import cost_of
from fedmarker.tables.table import PatientTable
from fedmarker_client.cohort import cases_by_phase
from fedmarker_client.policy import Policy
from fedmarker_simulation.sites import sources_of


def check_lines(
    plan: Plan, *, data: Path | None, patients: int, prevalence: float, auc: float, latency_s: float
) -> Iterator[str]:
    """`patients` and `prevalence` count only without `data`."""
    yield f"The plan {plan.name!r} is valid. Its hash is {plan.hash}."
    for role, names in (("Training", plan.sites.train), ("Validating", plan.sites.validate_)):
        yield from [f"{role}: {', '.join(names)}."] * bool(names)
    yield f"It has {plan.validation.describe()}."
    yield from _privacy(plan)
    with TemporaryDirectory() as scratch:
        if data:
            yield f"\nPatients in {data}. No scan was read, so a run may exclude more."
            tables = {}
            for name, source in sources_of(plan, data).items():
                tables[name], lacking = _with_files(plan, name, source.read())
                yield from [f"  {name}: {lacking} left out for an empty file cell"] * bool(lacking)
        else:
            wild = any("*" in name for name in plan.input_patterns())
            yield (
                f"\nAssumed: {patients:,} patients in equal sites, {prevalence:.0%} positive"
                + f", {WILDCARD_COLUMNS} columns to a wildcard" * wild
                + ". Give --data, or --patients and --prevalence."
            )
            tables = made_up_tables(plan, patients, prevalence, Path(scratch))
        try:
            sites = stand_ins(plan, tables, Path(scratch))
            yield from _counts(plan, sites) if data else ()
            layouts = survey(plan, sites)
        except FedmarkerError as error:
            cohort = "these tables" if data else "the assumed patients"
            raise FedmarkerError(f"A run on {cohort} would stop.\n{error}") from error
        blocks = f", and every block would pass `min_cell: {plan.min_cell}`" * bool(layouts)
        yield f"The first round would find no fault{blocks}."
        expected = forecast(plan, sites, layouts)
    yield from _models(plan, layouts, expected)
    yield from _costs(plan, expected, latency_s)
    yield from _widths(plan, sites, auc)


def _with_files(plan: Plan, site: str, table: PatientTable) -> tuple[PatientTable, int]:
    """Without the patients who name no scan or mask, and how many those are."""
    try:
        listed = cases_by_phase(table, [part for part in plan.parts(site) if part.needed])
    except LocalError as error:
        raise FedmarkerError(f"Site {site}: {error}") from error
    lacking = {patient for _, faults in listed.values() for patient in faults}
    rows = [row for row, patient in enumerate(table.ids) if patient not in lacking]
    return table.take(rows), len(lacking)


def _counts(plan: Plan, sites: Mapping[str, StandIn]) -> Iterator[str]:
    for name, site in sites.items():
        for outcome in plan.outcomes:
            kinds = ("unknown", *outcome.class_names)
            counts = np.bincount(site.labels[outcome.key] + 1, minlength=len(kinds))
            listed = [f"{count:,} {kind}" for count, kind in zip(counts, kinds, strict=True)]
            yield f"  {name}, {outcome.key}: {', '.join(listed[1:] + listed[: bool(counts[0])])}"


def _privacy(plan: Plan) -> Iterator[str]:
    if not (private := plan.private_models()):
        yield "No model is private, so it costs nothing of a site's budget and has no epsilon."
        return
    for name, own in private.items():
        yield f"Model {name} has epsilon {own.epsilon:g} at delta {own.delta:g}, for all its fits."
    policy, (first, *others) = Policy(), private.values()
    cost = first.epsilon  # the accountants take seconds to say so
    if others or first.delta != policy.delta:
        mechanisms = [each for name in private for each in cost_of(plan, name).mechanisms]
        cost = epsilon_of(mechanisms, policy.delta)
    over = policy.epsilon_budget is not None and cost > policy.epsilon_budget
    yield (
        f"A run costs each training site epsilon {cost:.2f} at delta {policy.delta:g}. That is "
        f"{'OVER' if over else 'within'} a new site's default budget of {policy.epsilon_budget:g}."
    )


def _models(plan: Plan, layouts: Layouts, expected: Forecast) -> Iterator[str]:
    yield "\nModels"
    for name, model in plan.models.items():
        widths = filter(None, (len(layout.columns()) for layout in layouts.get(name, ())))
        columns = " or ".join(f"{width:,}" for width in widths)
        facts = [f"fits: {expected.fits[name]:,}", *[f"columns: {columns}"] * bool(columns)]
        yield f"  {name} ({', '.join(facts)}): {model.describe()}"


def _costs(plan: Plan, expected: Forecast, latency_s: float) -> Iterator[str]:
    typical, most = (
        f"{rounds:,} ({_duration(rounds * latency_s)})"
        for rounds in (expected.rounds, expected.most_rounds)
    )
    yield "\nEstimates, from a dry run with random numbers for the scans"
    yield f"  Rounds: typically about {typical}, and at most {most}."
    yield f"  Times are at {latency_s:g} s a round, without reading scans, computing and transfer."
    for role, names, usage in (
        ("training", plan.sites.train, expected.training),
        ("validation", plan.sites.validate_, expected.validating),
    ):
        up, down = (decimal(int(float(f"{size:.2g}"))) for size in (usage.up, usage.down))
        yield from [f"  Traffic of a {role} site: about {up} up and {down} down."] * bool(names)


def _duration(seconds: float) -> str:
    unit, length = ("h", 3600) if seconds >= 5400 else ("min", 60) if seconds >= 90 else ("s", 1)
    return f"{seconds / length:,.0f} {unit}"


def _widths(plan: Plan, sites: Mapping[str, StandIn], auc: float) -> Iterator[str]:
    validates = plan.validation.leave_one_out or len(plan.splits()) > 1
    cohorts = {"cv": plan.sites.train * validates, "external": plan.sites.validate_}
    for outcome in plan.outcomes:
        widths = {
            cohort: interval_width((sites[name] for name in names), outcome.key, auc)
            for cohort, names in cohorts.items()
            if names
        }
        said = (
            f"{c} about {w:.2g}" if w else f"{c} none (a class is missing)"
            for c, w in widths.items()
        )
        listed = ", ".join(said) or "none, as nothing is validated"
        yield f"  Width of the 95 % interval for {outcome.key} at an AUC of {auc:g}: {listed}."
