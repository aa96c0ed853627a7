"""Logistic regression and LASSO against scikit-learn on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.errors import FedmarkerError
from fedmarker.methods.lasso import PATH
from tests.support import cohort, inputs, plan_for, run, transform

HEART = ["age", "sex", "cp", "trestbps", "chol", "fbs", "restecg", "thalach", "exang", "oldpeak"]
HEART += ["slope", "ca", "thal"]


def pooled(z, y, c, l1_ratio=0.0):
    solver = "saga" if l1_ratio else "newton-cholesky"
    model = LogisticRegression(
        C=c, l1_ratio=l1_ratio, solver=solver, tol=1e-12, max_iter=200_000, random_state=0
    )
    return model.fit(z, y)


def standardized(study, table):
    return make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(inputs(study, table))


def pooled_lasso_columns(z, y, folds):
    grid = 1 / (np.abs(z.T @ (y - y.mean())).max() * PATH)

    def loss(c, held):
        scores = pooled(z[~held], y[~held], c, 1.0).predict_proba(z[held])
        return log_loss(y[held], scores, normalize=False)

    best = min(grid, key=lambda c: sum(loss(c, folds == fold) for fold in np.unique(folds)))
    return np.flatnonzero(pooled(z, y, best, 1.0).coef_[0])


def assert_equals_pooled(table, sites, columns, c, l1_ratio):
    model = {
        "inputs": {"columns": columns},
        "classifier": {"logistic": {"C": c, "l1_ratio": l1_ratio}},
    }
    study = run(plan_for(model, train=sites, validation="none"), table)
    z = standardized(study, table)
    reference = pooled(z, table.y, c, l1_ratio)
    expected = reference.predict_proba(z)[:, 1]
    np.testing.assert_allclose(transform(study, table)[:, 0], expected, rtol=0, atol=1e-6)
    weights = np.array(list(study.results.models["m"].coefficients.values()))
    assert ((weights != 0) == (reference.coef_[0] != 0)).all()


def assert_selects_as_pooled(table, sites, columns):
    model = {"inputs": {"columns": columns}, "select": ["lasso"]}
    study = run(plan_for(model, train=sites, validation={"folds": 5, "column": "fold"}), table)
    z, y = standardized(study, table), table.y.to_numpy()
    chosen = pooled_lasso_columns(z, y, table.fold.to_numpy())
    names = study.models["m"].predictors[0].view.layout.inputs.numbers
    assert study.results.models["m"].features == [names[index] for index in chosen]
    expected = pooled(z[:, chosen], y, 1.0).predict_proba(z[:, chosen])[:, 1]
    np.testing.assert_allclose(transform(study, table)[:, 0], expected, rtol=0, atol=1e-6)


@pytest.fixture
def heart(data):
    table = pd.read_csv(data / "heart" / "patients.csv").rename(columns={"disease": "y"})
    return table.assign(fold=table.index % 5 + 1)


@pytest.mark.parametrize(("c", "l1_ratio"), [(1, 0), (100, 0), (1, 1), (0.02, 1), (0.05, 0.5)])
def test_heart_equals_pooled(heart, c, l1_ratio):
    assert_equals_pooled(heart, heart.site.unique().tolist(), HEART, c, l1_ratio)


def test_heart_lasso_selects_as_pooled(heart):
    assert_selects_as_pooled(heart, heart.site.unique().tolist(), HEART)


@st.composite
def random_splits(draw):
    seed = draw(st.integers(0, 10**6))
    table = cohort(seed, sizes=[draw(st.integers(80, 200))], features=draw(st.integers(3, 15)))
    rng = np.random.default_rng(seed)
    sites = "abcde"[: draw(st.integers(1, 5))]
    table["site"] = rng.permutation(np.resize(list(sites), len(table)))
    table.loc[rng.random(len(table)) < 0.2, "x1"] = np.nan
    table["x2"] *= draw(st.sampled_from([1e-6, 1, 1e13]))
    return table, sites


@given(random_splits(), st.sampled_from([0.2, 1, 10]), st.sampled_from([0, 0.5, 1]))
def test_any_split_equals_pooled(split, c, l1_ratio):
    assert_equals_pooled(*split, ["x*"], c, l1_ratio)


@settings(max_examples=8)
@given(random_splits())
def test_any_split_selects_as_pooled(split):
    assert_selects_as_pooled(*split, ["x*"])


@pytest.mark.parametrize(("c", "l1_ratio"), [(1, 0), (0.15, 1)])
def test_more_columns_than_patients(c, l1_ratio):
    assert_equals_pooled(cohort(1, sizes=[40, 40], features=300), "ab", ["x*"], c, l1_ratio)


def test_a_lasso_that_selects_nothing_says_so():
    with pytest.raises(FedmarkerError, match="weaker penalty"):
        run(plan_for({"select": [{"lasso": {"C": 1e-4}}]}), cohort(0))


def test_a_large_lasso_stops_where_the_inner_loss_turns(monkeypatch):
    monkeypatch.setattr("fedmarker.methods.lasso._LARGE", 10)
    assert_selects_as_pooled(cohort(2, features=15), "abc", ["x*"])
