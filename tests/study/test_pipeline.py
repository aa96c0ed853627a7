import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.errors import FedmarkerError
from fedmarker.study.survey import Describe
from fedmarker.study.validation import Validation
from tests.support import cohort, plan_for, run, run_recorded


def pooled_cv(table, groups):
    x, aucs, pairs = table.filter(regex="^x"), [], []
    for group in table[groups].unique():
        held = table[groups] == group
        model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
        model.fit(x[~held], table.y[~held])
        for _, rows in table[held].groupby("site"):
            aucs.append(roc_auc_score(rows.y, model.decision_function(x.loc[rows.index])))
            pairs.append(rows.y.sum() * (1 - rows.y).sum())
    return np.average(aucs, weights=pairs)


@pytest.mark.parametrize(
    ("validation", "groups"),
    [({"folds": 5, "column": "fold"}, "fold"), ("leave_one_site_out", "site")],
)
def test_cross_validation_equals_a_pooled_loop(validation, groups):
    table = cohort(0)
    cv = run(plan_for(validation=validation), table).results.models["m"].cv
    assert (cv.auc, cv.n) == pytest.approx((pooled_cv(table, groups), len(table)))


def test_a_holdout_scores_its_share():
    plan = plan_for({"select": ["lasso"]}, validation={"holdout": 0.2})
    assert run(plan, cohort(0, sizes=[60, 50, 40])).results.models["m"].cv.n == 30


def test_folds_are_stratified_seeded_and_blind_to_row_order():
    ids, labels = np.arange(53).astype(str), (np.arange(53) < 17).astype(int)
    folds = Validation().assign(ids, labels, seed=0, inner=False)
    assert all(np.ptp(np.bincount(folds[labels == label])) <= 1 for label in (0, 1))
    assert (Validation().assign(ids[::-1], labels[::-1], seed=0, inner=False) == folds[::-1]).all()
    assert (Validation().assign(ids, labels, seed=1, inner=False) != folds).any()


def test_a_lone_training_site_fits_inside():
    plan = plan_for(train="a", validate="b", validation={"folds": 5, "column": "fold"})
    study, transport = run_recorded(plan, table := cohort(0))
    assert [task.kind for task in transport.tasks("a")[:2]] == ["describe", "train_inside"]
    assert all(task.model is None for task in transport.tasks("a"))
    expected = pooled_cv(table[table.site == "a"], "fold")
    assert study.results.models["m"].cv.auc == pytest.approx(expected)


def test_models_and_outcomes_add_no_rounds():
    table = cohort(0).assign(z=lambda t: t.y.where(t.index % 7 > 0))
    one = run(plan_for(), table).results
    plan = plan_for(outcomes={"y": "y", "partly": {"column": "z"}})
    del plan["outcome"]
    plan["models"]["again"] = plan["models"]["m"]
    many = run(plan, table).results
    assert many.rounds <= one.rounds + 3
    assert many.models["again"].outcomes["partly"].cv.n == table.z.count()


def test_text_columns_are_one_hot_without_their_rare_levels():
    table = cohort(0).assign(stage=lambda t: np.where(t.x0 > 0, "Late", "early"))
    table.loc[[0, 1], "stage"] = "rare"
    table.loc[2, "stage"] = " LATE"
    table.loc[3, "stage"] = "Late."
    results = run(plan_for({"inputs": {"columns": ["stage"]}}), table).results.models["m"]
    dummies = pd.get_dummies(table.stage.str.strip(" .").str.lower())[["early", "late"]]
    reference = LogisticRegression(tol=1e-10).fit(StandardScaler().fit_transform(dummies), table.y)
    expected = dict(zip(["stage=early", "stage=late"], reference.coef_[0], strict=True))
    assert results.coefficients == pytest.approx(expected, abs=1e-6)


def test_declared_levels_and_bounds():
    table = cohort(0).assign(stage=lambda t: np.where(t.index % 50, 1.0 + (t.x0 > 0), 3))
    columns = {"stage": {"levels": [1, 2, 3]}, "x1": {"bounds": [-1, 1]}}
    plan = plan_for({"inputs": {"columns": ["x1", "stage"]}}, columns=columns)
    x = pd.concat([table.x1.clip(-1, 1), pd.get_dummies(table.stage.astype(str))], axis=1)
    reference = LogisticRegression(tol=1e-10).fit(StandardScaler().fit_transform(x), table.y)
    weights = list(run(plan, table).results.models["m"].coefficients.values())
    assert weights == pytest.approx(reference.coef_[0], abs=1e-6)
    with pytest.raises(FedmarkerError, match="undeclared_level"):
        run(plan, table.assign(stage=table.stage + 5))


def test_unlabelled_patients_are_counted_and_never_negative():
    table = cohort(0).astype({"y": object})
    table.loc[:3, "y"] = ["Unknown", "", "NA", "not tested"]
    results = run(plan_for(), table).results
    assert results.sites["a"].excluded == {"outcome_missing": 4}
    assert results.models["m"].cv.sites["a"].excluded == 4
    assert results.models["m"].cv.n == len(table) - 4


def test_small_blocks_are_refused_with_a_change_that_passes():
    table = cohort(0, sizes=[14, 14])
    with pytest.raises(FedmarkerError, match=r"folds: 4\}` would pass|folds: 3\}` would pass"):
        run(plan_for(train="ab"), table)
    assert run(plan_for(train="ab", validation={"folds": 3}), table).results.models["m"].cv.n == 28


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        ({}, lambda t: t.drop(t.index[t.site == "c"][2:]), r"c stopped \(small_site"),
        (
            {},
            lambda t: t.assign(x1=t.x1.astype(object).mask(t.site == "b", "hi")),
            "text at site b",
        ),
        ({"inputs": {"columns": ["lab_*"]}}, lambda t: t, "No column .* matches 'lab_"),
        ({"inputs": {"columns": ["day"]}}, lambda t: t.assign(day="2020-03-04"), "identifying"),
        (
            {"harmonize": {"combat": {"batch": "ct"}}},
            lambda t: t.assign(ct=np.where(t.index == 0, "rare", "usual")),
            r"a stopped \(small_batch",
        ),
    ],
)
def test_unusable_data_is_refused_before_fitting(model, change, message):
    with pytest.raises(FedmarkerError, match=message):
        run(plan_for(model), change(cohort(0)))


def test_no_gram_matrix_has_a_line_for_a_rare_value():
    """Its difference between two splits would be the row of that value's one patient in a fold."""
    table = cohort(0).assign(
        x_flag=lambda t: 1 * (t.index % 31 == 0), x_one=lambda t: 1 * (t.index == 0)
    )
    study, transport = run_recorded(plan_for(), table)
    results = study.results.models["m"]
    assert results.dropped == {"x_one": "differs in fewer than 3 training patients"}
    assert results.features[-1] == "x_flag"
    assert {tuple(t.columns) for t in transport.tasks("a") if t.kind == "gram"} == {tuple(range(9))}


def test_an_input_that_is_also_a_covariate_stays():
    model = {"harmonize": {"combat": {"covariates": ["x0"]}}}
    assert "x0" in run(plan_for(model), cohort(0)).results.models["m"].features


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"survival": {"time": "misspelt", "event": "fold"}}, "missing_column"),
        ({"columns": {"x11": {"bounds": [0, 1]}}}, "Did you mean 'x1'"),
    ],
)
def test_a_misspelt_column_is_not_passed_over(more, message):
    with pytest.raises(FedmarkerError, match=message):
        run(plan_for(**more), cohort(0))


def test_a_site_with_other_feature_settings_is_refused_before_fitting(monkeypatch):
    describe = Describe.run

    def outdated(self, site):
        answer = describe(self, site)
        return answer.model_copy(update={"software": "0.0.1"}) if site.name == "b" else answer

    monkeypatch.setattr(Describe, "run", outdated)
    with pytest.raises(FedmarkerError, match="Site b runs another version or other feature"):
        run(plan_for(), cohort(0))
