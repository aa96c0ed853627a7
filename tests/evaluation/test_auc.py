import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from fedmarker.evaluation.auc import Stratum, combine, stratified_auc
from tests.support import cohort, plan_for, run, transform


@pytest.mark.parametrize("marker", ["wfns", "ndka", "s100b"])
def test_delong_equals_proc(data, marker):
    table = pd.read_csv(data / "statistics" / "aSAH.csv")
    expected = next(iter(json.loads((data / "statistics" / "expected.json").read_text()).values()))
    poor, scores = table.outcome == "Poor", table[marker].to_numpy(float)
    auc = stratified_auc([Stratum.of(scores[~poor], scores[poor])])
    variance = expected["delong_variance"][marker]
    assert auc.variance == pytest.approx(variance, rel=1e-12)
    assert auc.value == pytest.approx(roc_auc_score(poor, scores), rel=1e-12)
    reach = 1.959963984540054 * np.sqrt(variance) / (auc.value * (1 - auc.value))
    assert auc.interval() == pytest.approx(expit(logit(auc.value) + np.array([-reach, reach])))


classes = st.lists(st.integers(0, 6), min_size=2, max_size=12).map(np.array)


@given(st.lists(st.tuples(classes, classes), min_size=1, max_size=4))
def test_strata_count_only_their_own_pairs(strata):
    wins = [np.sign(high[:, None] - low).ravel() / 2 + 0.5 for low, high in strata]
    strata = [Stratum.of(*sides) for sides in strata]
    together, apart = stratified_auc(strata), combine([stratified_auc([s]) for s in strata])
    assert together.value == pytest.approx(np.concatenate(wins).mean())
    assert (apart.value, apart.variance) == pytest.approx((together.value, together.variance))


def test_perfect_separation_keeps_an_honest_interval():
    auc = stratified_auc([Stratum.of(np.arange(5.0), np.arange(5.0, 25.0))])
    assert auc.interval() == pytest.approx((0.025**0.2, 1))


@pytest.mark.parametrize(("min_cell", "tolerance"), [(1, 1e-12), (3, 0.01)])
def test_external_figures_equal_those_of_the_rows(min_cell, tolerance):
    table = cohort(0, sizes=[60, 60, 70, 50])
    study = run(plan_for(train="ab", validate="cd", min_cell=min_cell), table)
    table = table.assign(score=transform(study, table)[:, 0]).query("site in ['c', 'd']")
    external = study.results.models["m"].external
    own = {site: roc_auc_score(rows.y, rows.score) for site, rows in table.groupby("site")}
    assert {name: site.auc for name, site in external.sites.items()} == pytest.approx(own)
    assert external.auc == pytest.approx(np.average(list(own.values()), weights=[35**2, 25**2]))
    assert external.pooled_auc == pytest.approx(roc_auc_score(table.y, table.score), abs=tolerance)


def test_a_site_with_a_small_class_loses_only_its_own_figure():
    table = cohort(0, sizes=[60, 60, 40, 40])
    table.loc[table.query("site == 'd' and y == 1").index[2:], "y"] = 0
    external = run(plan_for(train="ab", validate="cd"), table).results.models["m"].external
    assert external.sites["d"].auc is None
    assert "Fewer than 3" in external.sites["d"].withheld
    assert external.auc == external.sites["c"].auc
