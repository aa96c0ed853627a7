"""Each training hospital against the federation. Its own models never leave it."""

from typing import Any, Literal

from fedmarker.evaluation.assessment import Assessment, Study
from fedmarker.evaluation.comparison.delong import PairedAucs, adjust_by_holm
from fedmarker.evaluation.comparison.refit import FIT_FAULTS, plain_tables, refit
from fedmarker.evaluation.comparison.results import Alone, Comparators, SiteAlone
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.federation.lockstep import Federation
from fedmarker.federation.task import Allowance, Answer, SiteTask
from fedmarker.methods.view import Split
from fedmarker.privacy.blocks import CountBlocks, check_blocks
from fedmarker.study.plan import Plan
from fedmarker.study.site_data import SiteData
from fedmarker.study.site_store import SiteStore
from fedmarker.study.survey import Describe
from fedmarker.study.training import Inside, starting_point, train_across
from fedmarker.study.validation import Validation

Fault = Literal["small", "unfitted"]
_REASONS: dict[Fault, str] = {
    "small": "Too few patients of one class to fit and validate the model there alone.",
    "unfitted": "The model could not be fitted on this hospital's patients alone.",
}


class FittedAlone(Answer):
    kind = "fitted_alone"
    models: dict[str, dict[str, PairedAucs | Fault]]
    """By model and outcome."""


class FitAlone(SiteTask[FittedAlone]):
    kind = "fit_alone"
    releases = (
        "The cross-validated AUC of models fitted on this site's patients alone, and its paired "
        "difference from the federated model's, with their variances. Those models do not leave."
    )

    def run(self, site: SiteData) -> FittedAlone:
        folder = site.store.scratch / "alone"
        store = SiteStore(kept=folder / "kept", scratch=folder)
        lone = SiteData(_lone_plan(site), site.patients, store, site.spend)
        try:
            return FittedAlone(models={m: _compare(site, lone, m) for m in fitted_alone(site.plan)})
        finally:
            store.discard()


class EachAlone(Assessment):
    def allowance(self, plan: Plan, site: str) -> Allowance:
        return {FitAlone: int(site in plan.sites.train and bool(fitted_alone(plan)))}

    async def assess(self, plan: Plan, study: Study) -> None:
        if not (names := fitted_alone(plan)):
            return
        answers = await Federation(plan.sites.train).each(FitAlone())
        for name in names:
            for outcome in plan.outcomes_of(name):
                found = {site: own.models[name][outcome.key] for site, own in answers.items()}
                results = study.results.comparators.setdefault(outcome.key, Comparators())
                results.alone[name] = _summarize(found)


def fitted_alone(plan: Plan) -> list[str]:
    if len(plan.sites.train) < 2 or len(plan.splits()) < 2:
        return []
    named = plan.evaluation.alone
    return plain_tables(plan) if named is None else list(named)


def _lone_plan(site: SiteData) -> Plan:
    """It keeps every model, since the folds depend on them all."""
    plan = site.plan
    foreign = {c.reference for c in plan.combats() if c.reference and not c.refers_to(site.name)}

    def at_home(written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        kept = (key for key in written if key != "reference" or written[key] not in foreign)
        return {key: at_home(written[key]) for key in kept}

    if foreign:
        written = plan.model_dump(mode="json")
        plan = Plan.model_validate(written | {"models": at_home(written["models"])})
    validation = Validation() if plan.validation.leave_one_site_out else plan.validation
    sites = plan.sites.model_copy(update={"train": (site.name,), "validate_": ()})
    return plan.model_copy(update={"sites": sites, "validation": validation})


def _compare(site: SiteData, lone: SiteData, name: str) -> dict[str, PairedAucs | Fault]:
    found: dict[str, PairedAucs | Fault] = {}
    trained: set[str] = set()
    for outcome in (each.key for each in site.plan.outcomes_of(name)):
        try:
            own = _held_out(lone, name, outcome, trained)
        except FIT_FAULTS as error:
            is_small = getattr(error, "code", "").startswith("small_")
            found[outcome] = "small" if is_small else "unfitted"
            continue
        # Both are ranked within the lone fit's folds, so that they answer for the same pairs.
        scores = {"federated": HeldOut.load(site, name, outcome).scores, "alone": own.scores}
        found[outcome] = PairedAucs.of(own, scores, site.plan.min_cell) or "small"
    return found


def _held_out(lone: SiteData, name: str, outcome: str, trained: set[str]) -> HeldOut:
    """`trained` has the models that were fitted for all their outcomes at once."""
    plan = lone.plan
    if name not in trained:
        names = [*plan.models[name].scores(), name]
        start = starting_point(plan, {lone.name: Describe().run(lone)}, names)
        if name in plain_tables(plan):
            count = CountBlocks(outcome=outcome, without=Split())
            check_blocks(plan, count, *count.run(lone))
            fits = refit(lone, name, outcome, start.layouts[name], plan.splits()[1:])
            return HeldOut.score(lone, [fit.view for fit in fits], [fit.shares for fit in fits])
        train_across(plan, start, Inside(lone, None), {})
        trained.add(name)
    return HeldOut.load(lone, name, outcome)


def _summarize(found: dict[str, PairedAucs | Fault]) -> Alone:
    sites = {name: _figures(own) for name, own in found.items()}
    adjust_by_holm(site.gain for site in sites.values() if site.gain)
    combined = PairedAucs.combine([own for own in found.values() if not isinstance(own, str)])
    if not combined:
        return Alone(sites=sites, withheld="No hospital could fit and validate the model alone.")
    return Alone(**dict(_figures(combined)), sites=sites)


def _figures(aucs: PairedAucs | Fault) -> SiteAlone:
    if isinstance(aucs, str):
        return SiteAlone(withheld=_REASONS[aucs])
    return SiteAlone(
        n=aucs.n,
        alone=aucs.estimate("alone"),
        federated=aucs.estimate("federated").value,
        gain=aucs.difference("federated", "alone"),
    )
