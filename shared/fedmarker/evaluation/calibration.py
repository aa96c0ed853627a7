"""How well scores serve as probabilities."""

import numpy as np
from scipy.special import expit, log_expit, logit

from fedmarker.evaluation.auc import Z_95
from fedmarker.evaluation.classification import proportion
from fedmarker.evaluation.estimate import Estimate
from fedmarker.evaluation.metric_results import Calibration, CalibrationBin
from fedmarker.methods.view import Floats

MAX_BINS = 10
PATIENTS_PER_BIN = 10
_NEAREST_CERTAINTY = 1e-12
_MAX_STEPS = 100


def calibration(low: Floats, high: Floats, *, approximate: bool) -> Calibration:
    scores, y = np.concatenate([low, high]), np.repeat([0.0, 1.0], [len(low), len(high)])
    errors = (scores - y) ** 2
    brier, reach = errors.mean(), Z_95 * errors.std() / np.sqrt(max(len(y) - 1, 1))
    ci = (max(brier - reach, 0), min(brier + reach, 1)) if len(y) > 1 else None
    found = Calibration(curve=[], brier=Estimate(value=brier, ci=ci, approximate=approximate))
    if len(low) and len(high):
        x = logit(scores.clip(_NEAREST_CERTAINTY, 1 - _NEAREST_CERTAINTY))
        ones = np.ones((len(x), 1))
        found.curve = _bins(scores, y, approximate)
        found.intercept = _last_coefficient(ones, x, y, approximate)
        if x[y == 0].max() > x[y == 1].min() and x[y == 1].max() > x[y == 0].min():
            design = np.column_stack([ones, x - x.mean()])
            found.slope = _last_coefficient(design, np.zeros(len(x)), y, approximate)
    return found


def _bins(scores: Floats, y: Floats, approximate: bool) -> list[CalibrationBin]:
    """Equal scores share a bin, so no bin splits a group."""
    count = min(max(len(y) // PATIENTS_PER_BIN, 1), MAX_BINS)
    places = np.searchsorted(np.quantile(scores, np.arange(1, count) / count), scores)
    bins = []
    for own in (places == place for place in np.unique(places)):
        observed = proportion(int(y[own].sum()), n := int(own.sum()))
        observed.approximate = approximate
        bins.append(CalibrationBin(n=n, predicted=scores[own].mean(), observed=observed))
    return bins


def _last_coefficient(
    design: Floats, offset: Floats, y: Floats, approximate: bool
) -> Estimate | None:
    """Of a logistic regression, with Wald's interval. None if Newton's method finds no optimum."""

    def likelihood(weights: Floats) -> float:
        return float(log_expit((2 * y - 1) * (design @ weights + offset)).sum())

    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        risk = expit(design @ weights + offset)
        information = design.T * (risk * (1 - risk)) @ design
        if np.linalg.matrix_rank(information) < len(weights):
            return None
        covariance, gradient = np.linalg.inv(information), design.T @ (y - risk)
        step = covariance @ gradient
        if step @ gradient < 1e-16:
            value, reach = weights[-1] + step[-1], Z_95 * np.sqrt(covariance[-1, -1])
            return Estimate(value=value, ci=(value - reach, value + reach), approximate=approximate)
        least = likelihood(weights) * (1 + 1e-12)
        while likelihood(weights + step) < least:
            step /= 2
        weights = weights + step
    return None
