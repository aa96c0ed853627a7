"""The simulations behind docs/evaluation.md. Run with -s to see their figures."""

import numpy as np
import pytest
from scipy.special import softmax

from fedmarker.evaluation.auc import Stratum, combine, stratified_auc
from fedmarker.evaluation.figures import figures_of
from fedmarker.evaluation.histogram import histogram_of, pooled_auc
from fedmarker.evaluation.random_effects import random_effects
from tests.evaluation.simulated import binormal, performance

PREVALENCES = (0.3, 0.5, 0.2, 0.6)


@pytest.mark.parametrize(("sites", "n", "most"), [(3, 60, 0.005), (4, 200, 0.002)])
def test_the_pooled_auc_is_near_the_exact_one(sites, n, most):
    rng, errors = np.random.default_rng(0), []
    for auc in np.repeat([0.6, 0.75, 0.9], 100):
        scores = [binormal(rng, n, auc, prevalence) for prevalence in PREVALENCES[:sites]]
        answers = [performance(*own, 3) for own in scores]
        found = pooled_auc([(own.tables.histogram, own.auc) for own in answers if own.tables])
        exact = stratified_auc([Stratum.of(*map(np.concatenate, zip(*scores, strict=True)))])
        errors.append(abs(found.value - exact.value))
    print(f"{sites} sites of {n}: mean {np.mean(errors):.4f}, largest {max(errors):.4f}")
    assert np.mean(errors) < most


def test_grouping_moves_the_other_figures_little():
    rng, shifts = np.random.default_rng(0), []

    def measure(scores, patients, min_cell):
        tables = (performance(*own, min_cell).tables for own in scores)
        found = figures_of([own for own in tables if own], min_cell, combined=True)
        fit, average = found.calibration, found.precision_recall.average_precision
        area = pooled_auc([(histogram_of(own, 3, min_cell), None) for own in patients])
        return np.array([each.value for each in (average, fit.slope, fit.brier, area)])

    for _ in range(100):
        scores = [binormal(rng, 60, 0.75, prevalence) for prevalence in PREVALENCES[:3]]
        labels = np.arange(60) % 3
        logits = rng.normal(size=(3, 60, 3)) + np.eye(3)[labels]
        patients = [Stratum(own, labels) for own in softmax(logits, axis=2)]
        shifts.append(measure(scores, patients, 3) - measure(scores, patients, 1))
    shift = np.mean(shifts, axis=0)
    print(f"Average precision, slope, Brier score, ROC area of three classes: {shift.round(4)}")
    assert (np.abs(shift) < [0.02, 0.07, 0.002, 0.03]).all()


@pytest.mark.slow
@pytest.mark.parametrize("auc", [0.5, 0.7, 0.8, 0.9])
@pytest.mark.parametrize("sites", [1, 3])
def test_intervals_cover_the_true_auc(sites, auc):
    rng, covered = np.random.default_rng([sites, int(100 * auc)]), []
    for _ in range(4000):
        scores = [binormal(rng, 100, auc, prevalence) for prevalence in PREVALENCES[:sites]]
        answers = [performance(*own, 3) for own in scores]
        found = [
            combine([own.auc for own in answers]).interval(),
            pooled_auc([(own.tables.histogram, own.auc) for own in answers]).interval(),
        ]
        if sites > 1:
            found.append(
                random_effects(dict(zip("abc", (own.auc for own in answers), strict=True))).auc.ci
            )
        covered.append([low <= auc <= high for low, high in found])
    coverage = 100 * np.mean(covered, axis=0)
    print(f"{sites} sites, AUC {auc}: within-site, pooled, random-effects {coverage.round(1)}")
    assert ((coverage >= 93) & (coverage <= 97)).all()
