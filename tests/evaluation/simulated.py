"""Sites' answers straight from scores, for tests that need many of them."""

import numpy as np
from scipy.special import expit, ndtri

from fedmarker.evaluation.auc import Stratum, stratified_auc
from fedmarker.evaluation.figures import Tables
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.evaluation.performance import Performance


def binormal(rng, n, auc, prevalence):
    """The negatives' and the positives' scores."""
    positives = rng.binomial(n, prevalence)
    shift = np.sqrt(2) * ndtri(auc)
    return expit(rng.normal(size=n - positives)), expit(rng.normal(shift, size=positives))


def held_out(scores, labels):
    called, rows = (scores[:, 0] >= 0.5).astype(np.int8), np.arange(len(labels))
    return HeldOut(rows=rows, scores=scores, called=called, labels=labels, splits=0 * rows)


def performance(low, high, min_cell):
    patients, n = Stratum.of(low, high), len(low) + len(high)
    return Performance(
        found=n,
        n=n,
        labelled=n,
        auc=stratified_auc([patients]) if min(len(low), len(high)) >= min_cell else None,
        tables=Tables.of(held_out(*patients), 2, min_cell, curves=True),
    )
