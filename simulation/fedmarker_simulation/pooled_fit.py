"""What only a simulation can do: fit the same models on all training patients in one place."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from fedmarker.evaluation.assessment import Study, cohorts
from fedmarker.evaluation.comparison.delong import PairedAucs
from fedmarker.evaluation.comparison.refit import FIT_FAULTS, plain_tables, refit
from fedmarker.evaluation.comparison.results import Comparators, PooledAuc, PooledFit
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.methods.method import Fit
from fedmarker.study.plan import Plan
from fedmarker.study.site_data import SiteData
from fedmarker.study.site_store import SiteStore
from fedmarker_client.cohort import prepare_patients
from fedmarker_client.home import SiteHome
from fedmarker_simulation.pooled_site import PooledSite


def add_pooled_fits(plan: Plan, homes: Mapping[str, Path], study: Study) -> None:
    names = plain_tables(plan)
    if not (plan.evaluation.pooled and names and len(plan.sites.train) > 1 and cohorts(plan)):
        return
    with TemporaryDirectory() as folder:
        store = SiteStore(kept=Path(folder), scratch=Path(folder))
        sites = {name: _open(plan, SiteHome(home), store) for name, home in homes.items()}
        pool = PooledSite([sites[name] for name in plan.sites.train])
        for name in names:
            for outcome in (each.key for each in plan.outcomes_of(name)):
                results = study.results.comparators.setdefault(outcome, Comparators())
                try:
                    results.pooled[name] = _compare(plan, study, pool, sites, name, outcome)
                except FIT_FAULTS as error:
                    results.pooled[name] = PooledFit(withheld=f"The pooled fit failed: {error}")


def _open(plan: Plan, home: SiteHome, store: SiteStore) -> SiteData:
    settings = home.settings()
    patients = prepare_patients(
        settings.name,
        home.table().read(),
        plan.parts(settings.name),
        cache=home.path / settings.cache,
        device=settings.device,
    )
    return SiteData(plan, patients, store, _no_private_fit)


def _no_private_fit(name: str) -> float:
    raise TypeError(f"Model {name} is private, and has no pooled fit.")


def _compare(
    plan: Plan, study: Study, pool: SiteData, sites: Mapping[str, SiteData], name: str, outcome: str
) -> PooledFit:
    final, *held = plan.splits()
    reported, compared = study.results.models[name].by_outcome()[outcome], PooledFit()
    for cohort, federation in cohorts(plan).items():
        metrics, splits = (reported.cv, held) if cohort == "cv" else (reported.external, [final])
        if metrics is None or metrics.auc is None:
            continue
        fits = refit(pool, name, outcome, study.layouts[name], splits)
        if (auc := _within_site_auc([sites[own] for own in federation.sites], fits)) is not None:
            figures = PooledAuc(pooled=auc, federated=metrics.auc, distance=metrics.auc - auc)
            setattr(compared, cohort, figures)
    if not compared.cv and not compared.external:
        compared.withheld = "The federated model has no AUC to compare with."
    return compared


def _within_site_auc(sites: Sequence[SiteData], fits: Sequence[Fit]) -> float | None:
    """Each site scores its own patients, so that a new one adapts as it does in the federation."""
    views, shares = [fit.view for fit in fits], [fit.shares for fit in fits]
    scored = ((HeldOut.score(site, views, shares), site.plan.min_cell) for site in sites)
    aucs = (PairedAucs.of(held, {"pooled": held.scores}, least) for held, least in scored)
    combined = PairedAucs.combine([own for own in aucs if own])
    return combined.estimate("pooled").value if combined else None
