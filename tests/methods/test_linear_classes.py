"""Linear models with several classes, class weights and SMOTE, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from fedmarker.methods.lasso import PATH
from fedmarker.methods.linear_loss import Gradient, Gram, LossGradient
from fedmarker.methods.linear_svm import HingeGradient
from fedmarker.methods.view import Frame
from tests.methods.test_logistic import HEART, pooled, standardized
from tests.support import cohort, plan_for, run, run_recorded, transform

FOLDS = {"folds": 5, "column": "fold"}


def graded(classes, seed=0, **shape):
    """Classes of unequal size, the last of which site c lacks."""
    table = cohort(seed, **shape)
    latent = table.x0 + table.x1 / 2 + np.random.default_rng(seed).normal(size=len(table))
    y = np.digitize(latent, np.quantile(latent, np.linspace(0, 1, classes + 1)[1:-1] ** 0.7))
    table["y"] = np.where(table.site == "c", np.minimum(y, classes - 2), y)
    table["fold"] = table.groupby("y").cumcount() % 5 + 1
    return table


def plan(model, classes, **more):
    outcome = {"classes": list(range(classes))} if classes > 2 else {"positive": 1}
    return plan_for(model, **{"validation": "none", **more}) | {
        "outcome": {"column": "y", **outcome}
    }


def decisions(study, z):
    step = study.models["m"].predictors[0].view.steps[-1]
    return step.decisions(Frame.unlabelled(z, np.full(len(z), "a"))).squeeze()


def assert_scores(study, table, expected):
    expected = expected[:, 1:] if expected.shape[1] == 2 else expected
    np.testing.assert_allclose(transform(study, table), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "c", "l1_ratio", "class_weight"),
    [
        (3, 1, 0, None),
        (5, 100, 0, None),
        (3, 0.3, 1, None),
        (4, 1, 1, None),
        (4, 0.3, 0.5, "balanced"),
        (3, 1, 0, "balanced"),
        (2, 1, 0, "balanced"),
    ],
)
def test_logistic_equals_pooled(classes, c, l1_ratio, class_weight):
    table, options = graded(classes), {"C": c, "l1_ratio": l1_ratio, "class_weight": class_weight}
    study = run(plan({"classifier": {"logistic": options}}, classes), table)
    z, solver = standardized(study, table), "saga" if l1_ratio else "newton-cholesky"
    reference = LogisticRegression(**options, solver=solver, tol=1e-12, max_iter=200_000)
    assert_scores(study, table, reference.fit(z, table.y).predict_proba(z))


@pytest.mark.parametrize(("c", "l1_ratio"), [(1, 0), (0.15, 1)])
def test_three_classes_with_more_columns_than_patients(c, l1_ratio):
    table = graded(3, sizes=(30, 30, 20), features=120)
    study = run(plan({"classifier": {"logistic": {"C": c, "l1_ratio": l1_ratio}}}, 3), table)
    z = standardized(study, table)
    assert_scores(study, table, pooled(z, table.y, c, l1_ratio).predict_proba(z))


def test_lasso_of_three_classes_selects_as_pooled():
    table = graded(3)
    study = run(plan({"select": ["lasso"]}, 3, validation=FOLDS), table)
    z, y, folds = standardized(study, table), table.y.to_numpy(), table.fold.to_numpy()

    def loss(c, held):
        scores = pooled(z[~held], y[~held], c, 1.0).predict_proba(z[held])
        return log_loss(y[held], scores, normalize=False)

    grid = 1 / (np.abs(z.T @ np.eye(3)[y]).max() * PATH)
    best = min(grid, key=lambda c: sum(loss(c, folds == fold) for fold in range(1, 6)))
    chosen = np.flatnonzero(pooled(z, y, best, 1.0).coef_.any(axis=0))
    assert 0 < len(chosen) < 8
    assert study.results.models["m"].features == [f"x{index}" for index in chosen]


@pytest.mark.parametrize("classes", [2, 3])
def test_smote_rows_are_fitted_but_enter_no_gram_matrix(classes, monkeypatch):
    seen, over = {}, LossGradient.over

    def spy(task, frame):
        seen[frame.batches[0]] = frame
        return over(task, frame)

    monkeypatch.setattr(LossGradient, "over", spy)
    table = graded(classes)
    study, transport = run_recorded(plan({"resample": "smote"}, classes), table)
    rows, labels = (
        np.concatenate([getattr(frame, part) for frame in seen.values()])
        for part in ("values", "labels")
    )
    assert len(rows) > len(table)
    assert_scores(study, table, pooled(rows, labels, 1).predict_proba(standardized(study, table)))
    grams = [task for task in transport.tasks("a") if isinstance(task, Gram)]
    assert [task.view.balance for task in grams] == [None]


@pytest.mark.parametrize(
    ("classes", "c", "class_weight", "features"),
    [
        (2, 1, None, 8),
        (2, 0.01, "balanced", 8),
        (3, 30, None, 8),
        (4, 1, "balanced", 8),
        (2, 0.05, None, 200),
    ],
)
def test_linear_svm_equals_pooled(classes, c, class_weight, features):
    table, options = graded(classes, features=features), {"C": c, "class_weight": class_weight}
    study = run(plan({"classifier": {"linear_svm": options}}, classes), table)
    z, weights = standardized(study, table), compute_sample_weight(class_weight, table.y)
    reference = LinearSVC(C=c, dual=True, tol=1e-11, max_iter=10**7).fit(z, table.y, weights)
    np.testing.assert_allclose(decisions(study, z), reference.decision_function(z), atol=1e-6)
    scores = transform(study, table)
    assert ((scores > 0) & (scores < 1)).all()
    if classes > 2:
        np.testing.assert_allclose(scores.sum(axis=1), 1)
    else:
        assert (np.diff(scores[decisions(study, z).argsort(), 0]) >= 0).all()


def test_heart_linear_svm_equals_pooled_and_is_about_as_calibrated_as_logistic(data):
    table = pd.read_csv(data / "heart" / "patients.csv").rename(columns={"disease": "y"})
    model = {"inputs": {"columns": HEART}, "classifier": "linear_svm"}
    study = run(plan(model, 2, train=table.site.unique().tolist()), table)
    z = standardized(study, table)
    reference = LinearSVC(dual=True, tol=1e-11, max_iter=10**7).fit(z, table.y)
    np.testing.assert_allclose(decisions(study, z), reference.decision_function(z), atol=1e-6)
    logistic = pooled(z, table.y, 1).predict_proba(z)[:, 1]
    assert np.abs(transform(study, table)[:, 0] - logistic).mean() < 0.02


@pytest.mark.parametrize("loss", [Gradient, HingeGradient])
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_site_without_training_patients_adds_nothing(loss, outputs):
    frame = Frame.unlabelled(np.zeros((0, 2)), np.zeros(0, str))
    task = loss.model_construct(weights=np.ones((2, 3 * outputs)), left_out=np.array([0, 1]))
    np.testing.assert_array_equal(task.over(frame), np.zeros((1, 2, 1 + 3 * outputs)))
