"""Univariate, then multivariate logistic regression, each keeping the terms with a small p."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import chdtrc

from fedmarker.evaluation.auc import Z_95
from fedmarker.federation.lockstep import together
from fedmarker.federation.task import Allowance
from fedmarker.methods.inference import (
    MAX_ROUNDS,
    RegressionGradients,
    RegressionHessians,
    Regressions,
)
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.terms import Term, scales, terms
from fedmarker.methods.view import Floats, Split
from fedmarker.study.outcome import MAX_CLASSES
from fedmarker.study.results import OddsRatio, ScreenedFeature

_UNFIXED = 100.0
"""A standard error, per SD, above which the data give no estimate: the term separates classes."""
_NO_GAIN = 1e-6
_MAX_LOG_ODDS = 700


class _Test(NamedTuple):
    term: Term
    weights: Floats
    errors: Floats
    p: float


def _test(term: Term, weights: Floats, covariance: Floats | None, gain: float) -> _Test:
    """Wald's test. Without finite standard errors, the likelihood ratio's."""
    errors = np.full(len(weights), np.inf) if covariance is None else np.diag(covariance) ** 0.5
    statistic = 2 * max(gain, 0)
    if covariance is not None and errors.max() < _UNFIXED:
        statistic = float(weights @ np.linalg.solve(covariance, weights))
    return _Test(term, weights, errors, float(chdtrc(len(weights), statistic)))


async def _alone(regressions: Regressions, candidates: Sequence[Term]) -> list[_Test]:
    models = [term.columns for term in candidates]
    weights, losses = await regressions.solve([[], *models])
    covariances = await regressions.covariances(models, weights[1:])
    parts = zip(candidates, weights[1:], covariances, losses[0] - losses[1:], strict=True)
    return [_test(term, own[1:], cov[1:, 1:], gain) for term, own, cov, gain in parts]


async def _distinct(regressions: Regressions, candidates: Sequence[Term]) -> list[Term]:
    """Without each column that adds nothing to those before it, as a collinear one does."""
    columns = [column for term in candidates for column in term.columns]
    _, losses = await regressions.solve([columns[:count] for count in range(len(columns) + 1)])
    useful = dict(zip(columns, -np.diff(losses) > _NO_GAIN, strict=True))
    left = (term._replace(columns=[c for c in term.columns if useful[c]]) for term in candidates)
    return [term for term in left if term.columns]


async def _adjusted(regressions: Regressions, candidates: Sequence[Term]) -> list[_Test]:
    fit, columns = regressions.fit, [column for term in candidates for column in term.columns]
    without = ([c for c in columns if c not in term.columns] for term in candidates)
    (weights, *_), losses = await regressions.solve([columns, *without])
    # Two splits' Hessians differ by about one fold's, in which a sparse column's line can be one
    # patient's row. So with such a column only the final fit gets one.
    guarded = fit.view.split != Split() and len(fit.federation.sites) > 1 and fit.min_cell > 1
    covariance = None
    if not (guarded and any(fit.columns[column].sparse for column in columns)):
        (covariance,) = await regressions.covariances([columns], [weights])
    tests, start = [], 1
    for term, gain in zip(candidates, losses[1:] - losses[0], strict=True):
        own = slice(start, start := start + len(term.columns))
        block = None if covariance is None else covariance[own, own]
        tests.append(_test(term, weights[own], block, gain))
    return tests


class Screen(Method):
    shorthand = "p"
    p: float = Field(0.05, gt=0, le=1)
    features: int = Field(30, ge=1, le=100)
    """The most columns in the multivariate model. Those with the smallest p enter."""
    reference: dict[str, str] = {}  # noqa: RUF012
    """By text column, the level that the others are compared with."""

    async def fit(self, fit: Fit) -> Fit:
        candidates, classes = terms(fit, self.reference), fit.view.classes
        positives = range(classes) if classes > 2 else [1]
        stages = await together(self._stages(Regressions(fit, k), candidates) for k in positives)
        passed = (test for _, adjusted in stages for test in adjusted if test.p < self.p)
        kept = sorted({column for test in passed for column in test.term.columns})
        if fit.view.split == Split():
            tables = (_table(fit, k, *own) for k, own in zip(positives, stages, strict=True))
            fit = fit.found(odds_ratios=[row for table in tables for row in table])
        return fit.keep(kept)

    async def _stages(
        self, regressions: Regressions, candidates: Sequence[Term]
    ) -> tuple[list[_Test], list[_Test]]:
        alone = await _alone(regressions, candidates)
        # Rounded, so that of two equal columns the first comes first.
        ranked = sorted((t for t in alone if t.p < self.p), key=lambda t: float(f"{t.p:.5e}"))
        most = min(self.features, regressions.fit.patients // 2)
        widths = accumulate(len(test.term.columns) for test in ranked)
        entering = [test.term for test, width in zip(ranked, widths, strict=True) if width <= most]
        if entering := await _distinct(regressions, entering):
            return alone, await _adjusted(regressions, entering)
        return alone, []

    def allowance(self) -> Allowance:
        return {
            RegressionGradients: 3 * MAX_ROUNDS * MAX_CLASSES,
            RegressionHessians: 2 * MAX_CLASSES,
        }

    def describe(self) -> str:
        return f"Univariate, then multivariate logistic regression at p < {self.p:g}"


def _table(
    fit: Fit, positive: int, alone: Sequence[_Test], adjusted: Sequence[_Test]
) -> list[ScreenedFeature]:
    sd = scales(fit)[1]
    univariate, multivariate = (
        {
            column: _odds_ratio(test, weight, error, sd[column])
            for test in tests
            for column, weight, error in zip(
                test.term.columns, test.weights, test.errors, strict=True
            )
        }
        for tests in (alone, adjusted)
    )
    return [
        ScreenedFeature(
            feature=fit.columns[column].name,
            reference=test.term.reference,
            outcome_class=positive if fit.view.classes > 2 else None,
            univariate=univariate[column],
            multivariate=multivariate.get(column),
        )
        for test in alone
        for column in test.term.columns
    ]


def _odds_ratio(test: _Test, weight: float, error: float, sd: float) -> OddsRatio:
    if error >= _UNFIXED:
        return OddsRatio(p_term=test.p)
    logs = (weight + np.array([0, -Z_95, Z_95]) * error) / sd
    p = float(chdtrc(1, (weight / error) ** 2))
    if np.abs(logs).max() > _MAX_LOG_ODDS:
        return OddsRatio(p=p, p_term=test.p)
    ratio, low, high = np.exp(logs).tolist()
    return OddsRatio(odds_ratio=ratio, ci=(low, high), p=p, p_term=test.p)
