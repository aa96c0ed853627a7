"""Tests of whether samples differ."""

from collections.abc import Sequence

import numpy as np

from fedmarker.evaluation.baseline.results import Difference
from fedmarker.evaluation.baseline.samples import Sample


def differences(samples: Sequence[Sample], levels: Sequence[str] | None) -> list[Difference]:
    """`levels` is None for numbers."""
    lacks = list(dict.fromkeys(site for sample in samples for site in sample.lacks))
    if levels is None:
        tests = _of_numbers([sample for sample in samples if len(sample.values)])
    else:
        # What a site merged is its rarer levels, so the others alone would mislead.
        tests = _of_counts([sample.without(lacks) for sample in samples], levels)
    finite = (test for test in tests if np.isfinite([test.p, test.statistic or 0]).all())
    return [test.model_copy(update={"lacks": lacks}) for test in finite]


def _of_numbers(samples: Sequence[Sample]) -> list[Difference]:
    values = [sample.values for sample in samples]
    if len(values) < 2 or not np.ptp(pooled := np.concatenate(values)):
        return []
    from scipy import stats

    two, tests = len(values) == 2, []
    within, freedom = sum(sample.squares for sample in samples), len(pooled) - len(values)
    if freedom and within > 1e-24 * np.square(pooled).sum():
        between = sum(len(own) * (own.mean() - pooled.mean()) ** 2 for own in values)
        f = between / (len(values) - 1) / (within / freedom)
        t = np.sign(values[0].mean() - values[1].mean()) * np.sqrt(f)
        p = stats.f.sf(f, len(values) - 1, freedom)
        tests.append(Difference(test="t" if two else "anova", statistic=t if two else f, p=p))
    ranked = (stats.mannwhitneyu if two else stats.kruskal)(*values)
    ranks = Difference(
        test="mann_whitney" if two else "kruskal_wallis",
        statistic=ranked.statistic,
        p=ranked.pvalue,
        approximate=any(sample.approximate for sample in samples),
    )
    return [*tests, ranks]


def _of_counts(samples: Sequence[Sample], levels: Sequence[str]) -> list[Difference]:
    table = np.array([[sample.counts[level] for level in levels] for sample in samples], np.int64)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return []
    from scipy import stats

    chi = stats.chi2_contingency(table, correction=False)
    sparse = bool(chi.expected_freq.min() < 5)
    tests = [
        Difference(test="chi_square", statistic=chi.statistic, p=chi.pvalue, approximate=sparse)
    ]
    if table.shape == (2, 2):
        tests.append(Difference(test="fisher", statistic=None, p=stats.fisher_exact(table).pvalue))
    return tests
