"""Each site scores the patients whom a model did not see, and releases summaries only."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from fedmarker.evaluation.auc import Auc, combine, stratified_auc
from fedmarker.evaluation.held_out import HeldOut, Shares
from fedmarker.evaluation.histogram import Groups, Histogram, pooled_auc, roc_curve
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
    histogram: Histogram | None = None


class Evaluate(SiteTask[Performance]):
    kind = "evaluate"
    releases = (
        "The model's AUC on held-out patients, with its variance. From a validation site also the "
        "mean scores of groups of patients of one class."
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
        counts = Performance(
            found=len(site.patients.table) + len(site.patients.excluded),
            n=sum(classes),
            labelled=int((site.labels[self.views[0].outcome] >= 0).sum()),
        )
        if not site.trains:
            keep_adaptation(site, self.views[0])
        if min(classes) < min_cell or (auc := stratified_auc(strata)) is None:
            return counts
        unadapted = histogram = None
        plain = [without_adaptation(view) for view in self.views]
        new_site = not site.trains or site.plan.validation.leave_one_site_out
        if new_site and any(plain):
            views = [own or view for own, view in zip(plain, self.views, strict=True)]
            unadapted = stratified_auc(HeldOut.score(site, views, self.shares).strata())
        if not site.trains and len(classes) == 2:
            scores = strata[0].scores[:, 0]
            histogram = tuple(Groups.of(scores[labels == label], min_cell) for label in (0, 1))
        figures = {"auc": auc, "unadapted": unadapted and unadapted.value, "histogram": histogram}
        return counts.model_copy(update=figures)


def summarize(sites: Mapping[str, Performance], min_cell: int) -> Metrics:
    scored = [(site, site.auc) for site in sites.values() if site.auc]
    within = combine([auc for _, auc in scored])
    unadapted = [site.unadapted * auc.pairs for site, auc in scored if site.unadapted is not None]
    histograms = [site.histogram for site, _ in scored if site.histogram]
    return Metrics(
        auc=within.value if within else None,
        auc_ci=within.interval() if within else None,
        n=sum(site.n for site in sites.values()),
        sites={name: _site_metrics(site, min_cell) for name, site in sites.items()},
        auc_unadapted=sum(unadapted) / within.pairs if within and unadapted else None,
        pooled_auc=pooled_auc(within, histograms) if within and histograms else None,
        roc=roc_curve(histograms) if histograms else None,
    )


def _site_metrics(site: Performance, min_cell: int) -> SiteMetrics:
    too_few = f"Fewer than {min_cell} patients of one class to compare with the other."
    return SiteMetrics(
        auc=site.auc.value if site.auc else None,
        auc_ci=site.auc.interval() if site.auc else None,
        n=site.n,
        excluded=site.found - site.labelled,
        auc_unadapted=site.unadapted,
        withheld=None if site.auc else too_few,
    )
