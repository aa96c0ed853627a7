"""The sites' AUCs as a meta-analysis (DerSimonian and Laird 1986)."""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc, expit, logit

from fedmarker.evaluation.auc import Z_95, Auc
from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.metric_results import RandomEffects

_ROUNDING_ERROR = 1e-20


def random_effects(sites: Mapping[str, Auc]) -> RandomEffects | None:
    usable = {n: a for n, a in sites.items() if 0 < a.value < 1 and a.variance > _ROUNDING_ERROR}
    if (df := len(usable) - 1) < 1:
        return None
    aucs, variances = np.array([(auc.value, auc.variance) for auc in usable.values()]).T
    effects, fixed = logit(aucs), (aucs * (1 - aucs)) ** 2 / variances
    q = fixed @ (effects - np.average(effects, weights=fixed)) ** 2
    tau2 = max(q - df, 0) / (fixed.sum() - fixed @ fixed / fixed.sum())
    weights = 1 / (1 / fixed + tau2)
    mean, reach = np.average(effects, weights=weights), Z_95 / np.sqrt(weights.sum())
    return RandomEffects(
        auc=Estimate(value=expit(mean), ci=(expit(mean - reach), expit(mean + reach))),
        tau2=tau2,
        i2=1 - df / max(q, df),
        q=q,
        p=chdtrc(df, q),
        sites=list(usable),
    )
