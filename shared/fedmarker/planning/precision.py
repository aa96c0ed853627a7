"""How wide the AUC's 95 % interval will be: the study's own estimator, on drawn scores."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fedmarker.evaluation.auc import Stratum, stratified_auc
from fedmarker.study.site_data import SiteData

_DRAWS = 30


def interval_width(sites: Iterable[SiteData], outcome: str, auc: float) -> float | None:
    """The mean width, for normal scores with that AUC. None if no patients can be compared."""
    groups = [(labels, site) for site in sites for labels in _strata(site, outcome)]
    rng, shift, widths = np.random.default_rng(0), np.sqrt(2) * ndtri(auc), []
    for _ in range(_DRAWS):
        strata = []
        for labels, site in groups:
            classes = len(site.plan.outcome(outcome).class_names)
            own = labels[:, None] == (np.arange(classes) if classes > 2 else np.array([1]))
            strata.append(Stratum(rng.normal(size=own.shape) + shift * own, labels))
        if not (found := stratified_auc(strata)):
            return None
        widths.append(np.ptp(found.interval()))
    return float(np.mean(widths))


def _strata(site: SiteData, outcome: str) -> list[NDArray[np.int8]]:
    """The labels of each group of patients who are compared with each other."""
    plan, labels = site.plan, site.labels[outcome]
    whole = not site.trains or plan.validation.leave_one_out
    held = [labels >= 0] if whole else map(site.held_out, plan.splits()[1:])
    strata = [labels[rows & (labels >= 0)] for rows in held]
    return [stratum for stratum in strata if len(stratum)]
