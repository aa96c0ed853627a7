"""Each site scores the patients whom a model did not see, and releases summaries only."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from fedmarker.evaluation.auc import Auc, combine, stratified_auc
from fedmarker.evaluation.figures import Tables, figures_of
from fedmarker.evaluation.held_out import HeldOut, Shares
from fedmarker.evaluation.histogram import pooled_auc
from fedmarker.evaluation.random_effects import random_effects
from fedmarker.federation.task import Answer, SiteTask
from fedmarker.methods.adaptation import keep_adaptation, without_adaptation
from fedmarker.methods.view import View
from fedmarker.study.results import Metrics, SiteMetrics
from fedmarker.study.site_data import SiteData


class Performance(Answer):
    kind = "performance"
    found: int
    n: int
    labelled: int
    auc: Auc | None = None
    unadapted: float | None = None
    tables: Tables | None = None
    fits: int = 1
    """Those that scored patients here."""
    splits: int = 1
    """Those of the whole validation."""


class Evaluate(SiteTask[Performance]):
    kind = "evaluate"
    releases = (
        "The model's AUC on held-out patients, with its variance; how many of each class it called "
        "what, however few; and the mean scores of groups of patients of one class, with one sum "
        "of squares about them, unless they are training patients and every model is private."
    )
    views: tuple[View, ...] = Field(min_length=1)
    """One model's fits, each on its own split."""
    shares: tuple[Shares, ...]

    @property
    def model(self) -> str:
        return self.views[0].model

    def run(self, site: SiteData) -> Performance:
        min_cell = site.plan.min_cell
        held = HeldOut.score(site, self.views, self.shares)
        held.save(site, self.model, self.views[0].outcome)
        strata, labels = held.strata(), held.known().labels
        classes = np.bincount(labels, minlength=self.views[0].classes).tolist()
        curves = not (site.trains and site.plan.all_private)
        counts = Performance(
            found=len(site.patients.table) + len(site.patients.excluded),
            n=sum(classes),
            labelled=int((site.labels[self.views[0].outcome] >= 0).sum()),
            tables=Tables.of(held, len(classes), min_cell, curves=curves),
            fits=sum(bool(site.held_out(view.split).any()) for view in self.views),
            splits=len(self.views),
        )
        if not site.trains:
            keep_adaptation(site, self.views[0])
        if min(classes) < min_cell or (auc := stratified_auc(strata)) is None:
            return counts
        unadapted = None
        plain = [without_adaptation(view) for view in self.views]
        new_site = not site.trains or site.plan.validation.leave_one_site_out
        if new_site and any(plain):
            views = [own or view for own, view in zip(plain, self.views, strict=True)]
            unadapted = stratified_auc(HeldOut.score(site, views, self.shares).strata())
        return counts.model_copy(update={"auc": auc, "unadapted": unadapted and unadapted.value})


def summarize(sites: Mapping[str, Performance], min_cell: int) -> Metrics:
    scored = [(site, site.auc) for site in sites.values() if site.auc]
    within = combine([auc for _, auc in scored])
    unadapted = [site.unadapted * auc.pairs for site, auc in scored if site.unadapted is not None]
    tables = [(site.tables, site.auc) for site in sites.values() if site.tables]
    histograms = [(own.histogram, auc) for own, auc in tables if own.histogram]
    # Groups of several classes' scores are too coarse for it.
    close = histograms and (min_cell == 1 or len(histograms[0][0]) == 2)
    pooled = pooled_auc(histograms) if close else None
    figures = figures_of([own for own, _ in tables], min_cell, combined=True)
    figures.pooled_over_folds = any(site.splits > 1 for site in sites.values())
    return Metrics(
        **dict(figures),
        auc=within.value if within else None,
        auc_ci=within.interval() if within else None,
        n=sum(site.n for site in sites.values()),
        sites={name: _site_metrics(site, min_cell) for name, site in sites.items()},
        auc_unadapted=sum(unadapted) / within.pairs if within and unadapted else None,
        pooled_auc=pooled.value if pooled else None,
        pooled_auc_ci=pooled.interval() if pooled else None,
        random_effects=random_effects({name: s.auc for name, s in sites.items() if s.auc}),
    )


def _site_metrics(site: Performance, min_cell: int) -> SiteMetrics:
    few = f"Fewer than {min_cell}" if min_cell > 1 else "No"
    too_few = f"{few} patients of one class to compare with the other."
    figures = figures_of([site.tables] if site.tables else [], min_cell, combined=False)
    figures.pooled_over_folds = site.fits > 1
    no_curves = too_few
    if site.tables:
        no_curves = "Every model is private, so training patients' scores do not leave in groups."
    return SiteMetrics(
        **dict(figures),
        curves_withheld=None if site.tables and site.tables.histogram else no_curves,
        auc=site.auc.value if site.auc else None,
        auc_ci=site.auc.interval() if site.auc else None,
        n=site.n,
        excluded=site.found - site.labelled,
        auc_unadapted=site.unadapted,
        withheld=None if site.auc else too_few,
    )
