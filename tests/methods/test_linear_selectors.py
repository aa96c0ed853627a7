"""OMP, recursive feature addition and screening, against libraries on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import chi2
from sklearn.linear_model import OrthogonalMatchingPursuit
from sklearn.metrics import log_loss

from fedmarker.errors import FedmarkerError
from fedmarker.methods.inference import RegressionHessians
from fedmarker.methods.view import Split
from tests.methods.test_linear_classes import FOLDS, graded, plan
from tests.methods.test_logistic import HEART, pooled, standardized
from tests.support import cohort, run, run_recorded


def selected(table, select, classes=2, **more):
    study = run(plan({"select": select}, classes, **more), table)
    names = study.models["m"].predictors[0].view.layout.inputs.numbers
    places = [names.index(name) for name in study.results.models["m"].features]
    return places, standardized(study, table), table.y.to_numpy()


@pytest.mark.parametrize("resample", [False, True])
@pytest.mark.parametrize("features", [12, 300])
def test_omp_ranks_by_scikit_learns_coefficients(resample, features):
    table, select = cohort(3, features=features), [{"omp": {"features": 9, "resample": resample}}]
    ours, z, y = selected(table, select, validation=FOLDS)
    parts = [table.fold != fold for fold in (range(1, 6) if resample else [0])]
    fits = [OrthogonalMatchingPursuit(n_nonzero_coefs=9).fit(z[rows], y[rows]) for rows in parts]
    assert ours == np.argsort(-np.abs(np.mean([fit.coef_ for fit in fits], axis=0)))[:9].tolist()


def test_omp_of_three_classes_equals_a_loop_over_residuals():
    ours, z, y = selected(graded(3), [{"omp": {"features": 4, "resample": False}}], 3)
    residuals = targets = np.eye(3)[y] - np.eye(3)[y].mean(axis=0)
    chosen = []
    for _ in range(4):
        chosen.append(np.linalg.norm(z.T @ residuals, axis=1).argmax())
        weights = np.linalg.lstsq(z[:, chosen], targets)[0]
        residuals = targets - z[:, chosen] @ weights
    assert ours == [chosen[index] for index in np.argsort(-np.linalg.norm(weights, axis=1))]


def test_omp_passes_over_copies_and_columns_that_would_expose_a_patient():
    table = cohort(0, features=3)
    table = table.assign(x3=table.x0, x4=1 * (table.index < 8), x5=table.index // 10 % 2)
    result = run(plan({"select": ["omp"]}, 2, validation=FOLDS), table).results.models["m"]
    assert sorted(result.features) == ["x0", "x1", "x2", "x5"]
    assert "fewer than 3 patients of a fold" in result.dropped["x4"]


@pytest.mark.parametrize("classes", [2, 3])
def test_rfa_keeps_the_count_that_a_scikit_learn_loop_favours(classes):
    table, ranking = graded(classes, 1, features=20), {"omp": {"features": 12, "resample": False}}
    ranked, z, y = selected(table, [ranking], classes)
    ours, _, _ = selected(table, [ranking, {"rfa": 10}], classes, validation=FOLDS)

    def loss(count, held):
        x = z[:, ranked[:count]]
        scores = pooled(x[~held], y[~held], 1).predict_proba(x[held])
        return log_loss(y[held], scores, normalize=False)

    best = min(range(1, 11), key=lambda n: sum(loss(n, table.fold == f) for f in range(1, 6)))
    assert ours == ranked[:best]


def screened(table, columns=("x*",), classes=2, options=None, **more):
    model = {"inputs": {"columns": list(columns)}, "select": [{"screen": options or {}}]}
    study, transport = run_recorded(plan(model, classes, **more), table)
    return study.results.models["m"], transport


def logit(y, x):
    return sm.Logit(y, sm.add_constant(x.astype(float))).fit(disp=0, tol=1e-12)


def assert_row(ours, reference, name):
    expected = np.exp([reference.params[name], *reference.conf_int().loc[name]])
    np.testing.assert_allclose([ours.odds_ratio, *ours.ci], expected, rtol=1e-6)
    assert ours.p == pytest.approx(reference.pvalues[name], rel=1e-4)


@pytest.mark.parametrize("reference", ["k4", "k1"])
def test_heart_screening_equals_statsmodels(data, reference):
    table = pd.read_csv(data / "heart" / "patients.csv").rename(columns={"disease": "y"})
    table["cp"] = "k" + table.cp.astype(int).astype(str)
    options = {"reference": {"cp": "k1"}} if reference == "k1" else {}
    result, _ = screened(table, HEART, options=options, train=table.site.unique().tolist())
    x = pd.get_dummies(table[HEART], prefix_sep="=").drop(columns=f"cp={reference}")
    x = x.fillna(x.mean())
    terms = {name: [c for c in x if c.split("=")[0] == name] for name in HEART}

    def passes(model, columns):
        rows = np.array([model.params.index == column for column in columns], float)
        return model.wald_test(rows, scalar=True).pvalue < 0.05

    alone = {name: logit(table.y, x[columns]) for name, columns in terms.items()}
    entering = [columns for name, columns in terms.items() if passes(alone[name], columns)]
    adjusted = logit(table.y, x[[column for columns in entering for column in columns]])
    assert {row.feature for row in result.odds_ratios} == set(x)
    for row in result.odds_ratios:
        assert row.reference == (reference if "=" in row.feature else None)
        assert_row(row.univariate, alone[row.feature.split("=")[0]], row.feature)
        assert (row.multivariate is not None) == (row.feature in adjusted.params)
        if row.multivariate:
            assert_row(row.multivariate, adjusted, row.feature)
    kept = {column for columns in entering if passes(adjusted, columns) for column in columns}
    assert set(result.features) == kept


def test_screening_sets_each_of_three_classes_against_the_rest():
    table = graded(3, features=4)
    result, _ = screened(table, classes=3)
    assert len(result.odds_ratios) == 12
    for row in result.odds_ratios:
        reference = logit(1 * (table.y == row.outcome_class), table[[row.feature]])
        assert_row(row.univariate, reference, row.feature)


def test_a_collinear_column_stays_out_of_the_multivariate_model():
    table = cohort(0, features=3)
    plain, _ = screened(table)
    result, _ = screened(table.assign(x3=2 * table.x0 + 1))
    assert "x0" in plain.features
    assert result.features == plain.features
    assert result.odds_ratios[3].multivariate is None


@pytest.mark.parametrize("complete", [True, False])
def test_a_separating_column_is_kept_without_an_odds_ratio(complete):
    table = cohort(0, features=3)
    table["x3"] = table.y * (complete | (table.index % 3 == 0))
    result, _ = screened(table, validation=FOLDS)
    row = result.odds_ratios[3].univariate
    assert "x3" in result.features
    assert (row.odds_ratio, row.ci, row.p) == (None, None, None)
    gain = log_loss(table.y, np.full(len(table), table.y.mean()), normalize=False)
    gain -= log_loss(table.y, table.groupby("x3").y.transform("mean"), normalize=False)
    assert row.p_term == pytest.approx(chi2.sf(2 * gain, 1), rel=1e-4, abs=0)


def test_only_the_final_fit_gets_a_hessian_across_a_sparse_column():
    table = cohort(0, features=3)
    table["x3"] = table.y ^ (table.index % 7 == 0)
    _, transport = screened(table, validation=FOLDS)
    hessians = [task for task in transport.tasks("a") if isinstance(task, RegressionHessians)]
    across = [task.view.split for task in hessians if (task.columns == 0).sum() == 1]
    assert across == [Split()]
    assert len(hessians) == 7


def test_a_wrong_reference_level_is_named():
    table = cohort(0).assign(xs=lambda table: np.where(table.x0 > 0, "male", "female"))
    with pytest.raises(FedmarkerError, match="Did you mean 'male'"):
        screened(table, options={"reference": {"xs": "mal"}})
