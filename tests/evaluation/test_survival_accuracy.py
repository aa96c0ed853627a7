"""How far the default `min_cell` is from exact. With -s, it prints the table in the manual."""

import numpy as np
import pytest

from fedmarker.evaluation.survival.curves import kaplan_meier
from fedmarker.evaluation.survival.follow_up import FollowUp
from fedmarker.evaluation.survival.life_table import LifeTable
from tests.evaluation.test_survival import loris, tcga
from tests.support import run

pytestmark = pytest.mark.slow


def gaps(curve, exact):
    """At the curve's times, while the exact one has not ended."""
    times = np.array(curve.times)
    inside = times <= exact.times[-1]
    before = np.searchsorted(exact.times, times[inside])
    return np.abs(np.array(curve.survival)[inside] - np.r_[1, exact.survival][before])


@pytest.mark.parametrize("study", [tcga, loris])
def test_real_cohorts(data, study):
    plan, table = study(data)
    default, exact = (
        next(iter(run(plan | {"min_cell": k}, table).results.models["m"].survival.values()))
        for k in (3, 1)
    )
    for part in ("cv", "external"):
        found, truth = getattr(default, part), getattr(exact, part)
        assert found.hazard_ratio.value == pytest.approx(truth.hazard_ratio.value, rel=0.01)
        print(f"\n{study.__name__} {part}")
        print(f"ratio {found.hazard_ratio.value:.3f}, exact {truth.hazard_ratio.value:.3f}")
        for name, curve in found.curves.items():
            gap, other = gaps(curve, truth.curves[name]), truth.curves[name]
            print(f"{name}: {curve.n} of {other.n}, {curve.events} events, to {curve.times[-1]}")
            print(f"  mean {gap.mean():.3f}, most {gap.max():.3f}", curve.median, other.median)
            assert gap.mean() < 0.05


@pytest.mark.parametrize(("sites", "size"), [(1, 60), (3, 60), (4, 200)])
def test_simulated_cohorts(sites, size):
    """Weibull times of shape 1.5, a hazard ratio of 2.5, and uniform censoring."""
    rng, found, drawn = np.random.default_rng(0), [], []
    for _ in range(200):
        cohort = []
        for _ in range(sites):
            positive = rng.random(size) < 0.5
            death = 60 * rng.weibull(1.5, size) / 2.5 ** (positive / 1.5)
            lost = rng.uniform(0, 100, size)
            cohort.append(FollowUp(np.minimum(death, lost), death < lost, positive, death, lost))
        tables = ([LifeTable.of(own, (), k) for own in cohort] for k in (3, 1))
        tables = [[table for table in each if table] for each in tables]
        default = kaplan_meier(tables[0], (), 3)[0] if tables[0] else {}
        exact = kaplan_meier(tables[1], (), 1)[0]
        drawn.append(len(default) == 2)
        found += [gaps(curve, exact[name]) for name, curve in default.items()]
    mean, most = (np.mean([of(gap) for gap in found]) for of in (np.mean, np.max))
    print(f"\n{sites} x {size}: mean {mean:.3f}, most {most:.3f}, drawn {np.mean(drawn):.2f}")
    assert mean < 0.04
