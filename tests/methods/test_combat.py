"""ComBat against neuroHarmonize on the pooled rows."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from neuroHarmonize import harmonizationLearn

from fedmarker.methods.combat import Harmonize
from tests.support import cohort, plan_for, run, transform

ORACLE = sys.modules["neuroHarmonize.harmonizationLearn"]
# Its `ref_batch` calls int() on an array of one element, which NumPy 2 refuses.
ORACLE.int = lambda value: int(np.asarray(value).item())


def with_covariates(table, seed=0):
    rng = np.random.default_rng(seed)
    # Whole numbers, since neuroHarmonize rounds covariates to float32.
    table = table.assign(age=rng.integers(40, 90, len(table)), sex=rng.integers(0, 2, len(table)))
    table["x0"] += 0.05 * table.age
    return table


def harmonized(table, sites, batches=None, **options):
    study = run(plan_for({"harmonize": {"combat": options}}, train=sites, validation="none"), table)
    width = table.filter(regex="^x").shape[1]
    return transform(study, table, through=Harmonize, batches=batches)[:, :width]


def learn(table, covariates, batches, **options):
    design = table[covariates].assign(SITE=batches)[["SITE", *covariates]]
    return harmonizationLearn(table.filter(regex="^x").to_numpy(), design, **options)


def assert_within_sd(ours, theirs):
    assert (np.abs(ours - theirs) / theirs.std(axis=0)).max() < 1e-8


@given(
    st.integers(0, 10**6),
    st.lists(st.integers(8, 60), min_size=2, max_size=5),
    st.integers(3, 40),
    st.sampled_from([[], ["age"], ["age", "sex"]]),
    st.sampled_from([None, "b"]),
)
def test_equals_neuroharmonize(seed, sizes, features, covariates, reference):
    table = with_covariates(cohort(seed, sizes, features), seed)
    table["x1"] = table.x1 * 1e12 + 1e13
    table["x2"] *= 1e-6
    ours = harmonized(table, table.site.unique(), covariates=covariates, reference=reference)
    assert_within_sd(ours, learn(table, covariates, table.site, ref_batch=reference)[1])


def test_scanners_within_sites_are_batches():
    table = cohort(0).assign(scanner=lambda t: np.where(t.index % 3, "Old", "new"))
    batches = table.site + "/" + table.scanner.str.lower()
    ours = harmonized(table, "abc", batches, batch="scanner")
    assert_within_sd(ours, learn(table, [], batches)[1])


def test_a_new_site_adapts_as_in_neuroharmonize():
    table = with_covariates(cohort(3, sizes=[40, 50, 30], features=20))
    training = table[table.site != "c"]
    model, _ = learn(training, ["age"], training.site)
    new = (table.site == "c").to_numpy()
    # Its own path for new sites fails with covariates, so its estimators are called directly.
    sd = np.sqrt(model["var_pooled"][:, 0])
    expected = model["stand_mean"][:, 0] + table[["age"]][new].to_numpy() @ model["B_hat"][2:]
    z = (table.filter(regex="^x")[new].to_numpy() - expected) / sd
    info = {"n_batch": 1, "batch_info": [list(range(len(z)))], "ref_level": None}
    priors = ORACLE.fitLSModelAndFindPriors(z.T, np.ones((len(z), 1)), info)
    shift, variance = ORACLE.find_parametric_adjustments(z.T, priors, info, mean_only=False)
    theirs = (z - shift) / np.sqrt(variance) * sd + expected
    assert_within_sd(harmonized(table, "ab", covariates=["age"])[new], theirs)


def test_one_training_batch_is_left_as_it_is():
    table = cohort(0, sizes=[50])
    np.testing.assert_allclose(harmonized(table, "a"), table.filter(regex="^x"), atol=1e-12)


@pytest.mark.parametrize("harmonize", ["none", "combat"])
def test_awkward_features_give_finite_scores_and_are_listed(harmonize):
    table = cohort(0).assign(x_constant=0.1, x_empty=np.nan, x_rare=np.nan)
    table.loc[0, "x_rare"] = 5
    table.loc[table.site == "a", "x3"] = 2.0
    table.loc[[4, 70], "x4"] = np.inf
    table["x5"] += 1e13
    study = run(plan_for({"harmonize": harmonize}), table)
    assert set(study.results.models["m"].dropped) == {"x_constant", "x_empty", "x_rare"}
    assert np.isfinite(transform(study, table)).all()
