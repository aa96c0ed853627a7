"""Models on class moments and on prototypes: against scikit-learn, and what they give away."""

from collections import Counter
from functools import reduce
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from fedmarker.errors import FedmarkerError
from fedmarker.federation.envelope import Reply
from fedmarker.federation.sums import total
from fedmarker.federation.wire import decode
from fedmarker.methods.classifier import as_scores
from fedmarker.methods.kernels import prototypes
from fedmarker.methods.kernels.catalog import KERNELS
from fedmarker.methods.kernels.gaussian_process import Posterior, _mode
from fedmarker.methods.kernels.grouping import MOST_GROUPS, similar_groups
from fedmarker.methods.kernels.rbf import rbf
from fedmarker.methods.view import Frame
from tests.support import cohort, inputs, plan_for, run, run_recorded, transform

ALL = {name: name for name in KERNELS}
THREE = {"column": "y", "classes": ["0", "1", "2"]}


def plan_of(classifiers, model=None, **more):
    shared = {"inputs": {"columns": ["x*"]}, **(model or {})}
    models = {name: shared | {"classifier": each} for name, each in classifiers.items()}
    return plan_for(models=models, **more)


def steps(study, model):
    return study.models[model].predictors[0].view.steps


def z_scores(study, table, model):
    return make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(
        inputs(study, table, model)
    )


def assert_equal(study, table, model, reference, **fitting):
    z = z_scores(study, table, model)
    expected = as_scores(reference.fit(z, table.y, **fitting).predict_proba(z))
    np.testing.assert_allclose(transform(study, table, model), expected, rtol=0, atol=1e-6)


def with_classes(table, classes):
    """The third class is at one site only."""
    third = (table.site == "a") & (table.index % 3 == 0) & (classes == 3)
    return table.assign(y=table.y.mask(third, 2)), {"outcome": THREE} if classes == 3 else {}


@pytest.mark.parametrize(("classes", "train"), [(2, "abc"), (3, "abc"), (3, "a")])
def test_all_equal_scikit_learn_at_min_cell_one(classes, train):
    table, outcome = with_classes(cohort(0), classes)
    table = table[table.site.isin(list(train))]
    classifiers = ALL | {
        "rbf_svm": {"rbf_svm": {"C": 2, "tol": 1e-9}},
        "near": {"knn": {"n_neighbors": 7, "weights": "distance"}},
    }
    study = run(plan_of(classifiers, train=train, validation="none", min_cell=1, **outcome), table)
    assert_equal(study, table, "naive_bayes", GaussianNB())
    assert_equal(study, table, "qda", QuadraticDiscriminantAnalysis(reg_param=0.1))
    assert_equal(study, table, "knn", KNeighborsClassifier())
    assert_equal(study, table, "gaussian_process", GaussianProcessClassifier(RBF(8**0.5, "fixed")))
    z = z_scores(study, table, "knn")
    svm = SVC(C=2, tol=1e-9, decision_function_shape="ovo").fit(z, table.y)
    expected = svm.decision_function(z).reshape(len(z), -1) * (1 if classes == 2 else -1)
    np.testing.assert_allclose(steps(study, "rbf_svm")[-1].decisions(z), expected, atol=1e-5)
    near = KNeighborsClassifier(7, weights="distance").fit(z, table.y).predict_proba(z + 0.3)
    moved = Frame.unlabelled(z + 0.3, table.site.to_numpy(str))
    np.testing.assert_allclose(steps(study, "near")[-1].apply(moved), as_scores(near), atol=1e-6)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from([0, 0.3]))
def test_moment_models_equal_pooled_at_the_default_min_cell(seed, columns, reg_param):
    table = cohort(seed, features=9).drop(columns=[f"x{i}" for i in range(columns, 9)])
    table = table.assign(x0=table.x0 * 1e13).drop(table.index[1:40:4])
    classifiers = {
        "qda": {"qda": reg_param + 1e-3},
        "naive_bayes": "naive_bayes",
        "even": {"naive_bayes": {"class_weight": "balanced"}},
    }
    study = run(plan_of(classifiers, validation={"folds": 2}), table)
    assert_equal(study, table, "qda", QuadraticDiscriminantAnalysis(reg_param=reg_param + 1e-3))
    assert_equal(study, table, "naive_bayes", GaussianNB())
    assert_equal(study, table, "even", GaussianNB(priors=[0.5, 0.5]))


def test_heart_equals_pooled(data):
    heart = pd.read_csv(data / "heart" / "patients.csv")
    table = heart.loc[:, "age":].add_prefix("x")
    table = table.assign(patient_id=heart.patient_id, site=heart.site, y=heart.disease)
    classifiers = {"naive_bayes": "naive_bayes", "qda": {"qda": 0}}
    study = run(plan_of(classifiers, train=heart.site.unique().tolist(), min_cell=1), table)
    assert_equal(study, table, "naive_bayes", GaussianNB())
    assert_equal(study, table, "qda", QuadraticDiscriminantAnalysis())


def test_a_prototype_counts_as_its_patients_in_a_gaussian_process():
    rng = np.random.default_rng(0)
    points, labels, sizes = rng.normal(size=(20, 3)), np.arange(20) % 2, rng.integers(3, 9, 20)
    slopes, roots = _mode(rbf(points, points, 0.5), labels == 1, sizes)
    step = Posterior(points=points, gamma=0.5, slopes=slopes[None], roots=roots[None])
    pooled = GaussianProcessClassifier(RBF(1.0, "fixed"))
    pooled.fit(points.repeat(sizes, axis=0), labels.repeat(sizes))
    scores = step.apply(Frame.unlabelled(points + 0.2, np.full(20, "a")))
    np.testing.assert_allclose(scores, pooled.predict_proba(points + 0.2)[:, 1:], atol=1e-6)


def correlated(study):
    whitening = steps(study, "qda")[-1].whitening
    precisions = whitening @ whitening.transpose(0, 2, 1)
    return [not np.allclose(each, np.diag(np.diag(each))) for each in precisions]


def test_qda_withholds_the_correlations_that_could_show_rows():
    table = cohort(0).assign(x0=lambda t: (t.index % 9 == 0) * t.x0)
    study = run(plan_of({"qda": "qda"}), table)
    assert steps(study, "qda")[-1].linked.tolist() == list(range(1, 8))
    assert correlated(study) == [True, True]

    rare = table[(table.y == 0) | (table.index % 3 == 0)]
    assert correlated(run(plan_of({"qda": "qda"}, validation={"folds": 2}), rare)) == [True, True]
    assert correlated(run(plan_of({"qda": "qda"}, validation={"folds": 6}), rare)) == [True, False]

    wide = cohort(0, features=40)
    wide = wide[(wide.y == 0) | (wide.index % 3 == 0)]
    assert correlated(run(plan_of({"qda": "qda"}, validation="none"), wide)) == [True, False]


def test_qda_takes_collinear_inputs_unless_told_not_to_regularise():
    table = cohort(0).assign(x1=lambda t: 2 * t.x0)
    study = run(plan_of({"qda": "qda"}), table)
    assert_equal(study, table, "qda", QuadraticDiscriminantAnalysis(reg_param=0.1))
    with pytest.raises(FedmarkerError, match="Raise `reg_param`"):
        run(plan_of({"qda": {"qda": 0}}), table)


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple | list):
        for part in value:
            yield from arrays_in(part)
    elif hasattr(value, "model_dump"):
        yield from arrays_in([part for _, part in value])


def rows_found(released, table, views):
    """How many patients' rows stand in any array, raw or after any step of any of the views."""
    raw = Frame.unlabelled(table.filter(regex="^x").to_numpy(), table.site.to_numpy(str))
    stages = {
        frame.values.tobytes(): frame.values
        for view in views
        for frame in accumulate(view.steps, Frame.after, initial=raw)
        if frame.values.shape[1] > 3
    }
    found = set()
    for width in {rows.shape[1] for rows in stages.values()}:
        fitting = [a.reshape(-1, width) for a in arrays_in(released) if a.shape[-1:] == (width,)]
        seen = np.unique(np.concatenate(fitting), axis=0)
        for rows in (rows for rows in stages.values() if rows.shape[1] == width):
            found |= set(np.flatnonzero(cdist(rows, seen).min(axis=1) < 1e-6))
    return len(found)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"validation": {"folds": 10}}, 0),
        ({"validation": "leave_one_site_out"}, 0),
        ({"validation": "leave_one_out", "train": "c"}, 0),
        ({"validation": "none", "min_cell": 1}, 157),
    ],
)
def test_no_model_or_reply_holds_a_row(more, expected):
    table = cohort(1, sizes=(75, 56, 26))
    classifiers = ALL | {"paper": {"rbf_svm": {"C": 0.8, "gamma": 1, "scaling": "min_max"}}}
    study, transport = run_recorded(plan_of(classifiers, **more), table)
    views = [model.predictors[0].view for model in study.models.values()]
    released = list(views)
    for _, replies in transport.rounds:
        read = [decode(reply, Reply) for reply in replies.values()]
        sums = [reply.sums for reply in read if reply.sums]
        released += [[reply.answers for reply in read], total(sums) if sums else []]
    views += [task.view for task in transport.tasks("c") if task.kind == "sum_groups"]
    assert rows_found(released, table, views) == expected


@pytest.fixture
def gathered(monkeypatch):
    """Each fit's view and prototypes. No hospital fits alone, as those prototypes never leave."""
    seen, gather = [], prototypes._gather
    monkeypatch.setattr("fedmarker.evaluation.comparison.alone.fitted_alone", lambda plan: [])

    async def recording(fit):
        seen.append((fit.view, found := await gather(fit)))
        return found

    monkeypatch.setattr(prototypes, "_gather", recording)
    return seen


def memberships(table, view, found):
    """With more columns than patients, a prototype is the mean of only one set of rows."""
    raw = Frame.unlabelled(table.filter(regex="^x").to_numpy(), table.site.to_numpy(str))
    rows = np.column_stack([reduce(Frame.after, view.steps, raw).values, np.ones(len(table))])
    points = np.column_stack([found.points, np.ones(len(found.points))])
    shares = np.linalg.lstsq(rows.T, points.T)[0].T * found.sizes[:, None]
    np.testing.assert_allclose(shares, shares.round(), atol=1e-6)
    return shares.round().astype(bool)


@pytest.mark.parametrize("validation", [{"folds": 5, "column": "fold"}, "leave_one_site_out"])
def test_one_grouping_serves_every_split_and_model(gathered, validation):
    table = cohort(2, sizes=(64, 26, 12), features=120)
    plan = plan_of({"knn": "knn", "svm": "rbf_svm"}, validation=validation)
    plan["models"]["svm"]["resample"] = "smote"
    run(plan, table)
    groups = set()
    for view, found in gathered:
        members = memberships(table, view, found)
        held = (table.fold - 1 == view.split.fold) | (table.site == view.split.site)
        assert (members.sum(axis=0) == ~held).all()
        groups |= {tuple(np.flatnonzero(row)) for row in members}
    assert sorted(sum(groups, ())) == list(range(len(table)))
    assert min(map(len, groups)) == 3
    assert all(table.y[list(group)].nunique() == 1 for group in groups)
    mixed = any(table.site[list(group)].nunique() > 1 for group in groups)
    assert mixed == (validation != "leave_one_site_out")


def test_outcomes_share_their_groups(gathered):
    table = cohort(3, sizes=(60, 40), features=120)
    table["other"] = pd.Series(table.index // 2 % 2).where(table.index % 11 > 0).astype("Int64")
    plan = plan_of({"knn": "knn"}, train="ab", validation={"folds": 2})
    plan["outcomes"] = [plan.pop("outcome"), {"column": "other", "positive": 1}]
    run(plan, table)
    groups = {"y": set(), "other": set()}
    for view, found in gathered:
        groups[view.outcome] |= {tuple(np.flatnonzero(r)) for r in memberships(table, view, found)}
    for outcome, own in groups.items():
        assert sorted(sum(own, ())) == np.flatnonzero(table[outcome].notna()).tolist()
        assert min(map(len, own)) >= 3
    unshared = groups["other"] - groups["y"]
    assert len(unshared) <= 4 < len(groups["other"])  # at most each block's left-over


def test_two_outcomes_prototypes_cannot_be_subtracted_to_give_a_patient(gathered):
    # Site b has one patient with both outcomes positive, and three with only the first.
    table = cohort(3, sizes=(24, 7), features=40)
    table["y"] = [0, 0, 1, 1] * 6 + [1, 1, 1, 1, 0, 0, 0]
    table["other"] = [0, 1, 0, 1] * 6 + [1, 0, 0, 0, 0, 0, 0]
    plan = plan_of({"knn": "knn"}, train="ab", validation="none")
    plan["outcomes"] = [plan.pop("outcome"), {"column": "other", "positive": 1}]
    run(plan, table)
    members = np.vstack([memberships(table, *each) for each in gathered]).astype(float)
    assert np.diag(np.linalg.pinv(members) @ members).max() < 1 / 3 + 1e-9


def test_without_masks_no_site_sends_its_left_over_patients():
    table = cohort(1, sizes=(75, 56, 12))
    study, transport = run_recorded(plan_of({"m": "knn"}, masking=False), table)
    assert "sum_left_over" not in {task.kind for task in transport.tasks("c")}
    assert steps(study, "m")[-1].votes.sum(axis=1).min() >= 3


def test_a_prototype_is_a_row_only_if_enough_patients_share_it():
    table = cohort(9, features=3).assign(
        **{f"x{i}": lambda t, i=i: (t[f"x{i}"] > 0) * 1 for i in range(3)}
    )
    study = run(plan_of({"m": "knn"}), table)
    sharing = (cdist(steps(study, "m")[-1].points, z_scores(study, table, "m")) < 1e-9).sum(axis=1)
    assert sharing[sharing > 0].min() >= 3


def test_leave_one_out_leaves_the_patient_out_of_every_prototype(gathered):
    table = cohort(4, sizes=[14], features=20)
    run(plan_of({"knn": "knn"}, train="a", validation="leave_one_out"), table)
    assert len(gathered) == 15
    for view, found in gathered:
        counted = memberships(table, view, found).sum(axis=0)
        assert (counted == (table.index != view.split.patient)).all()


@pytest.mark.parametrize("gamma", [1, "scale"])
def test_min_max_scaling_equals_scikit_learn_at_min_cell_one(gamma):
    table, options = cohort(5, sizes=[40]), {"C": 0.8, "gamma": gamma, "tol": 1e-9}
    classifier = {"m": {"rbf_svm": options | {"scaling": "min_max"}}}
    study = run(plan_of(classifier, train="a", validation="none", min_cell=1), table)
    x = inputs(study, table)
    expected = make_pipeline(MinMaxScaler(), SVC(**options)).fit(x, table.y).decision_function(x)
    decisions = steps(study, "m")[-1].decisions(z_scores(study, table, "m"))
    np.testing.assert_allclose(decisions[:, 0], expected, atol=1e-5)


def test_leave_one_out_equals_scikit_learn():
    table = cohort(5, sizes=[30])
    study = run(plan_of({"m": "knn"}, train="a", validation="leave_one_out", min_cell=1), table)
    pooled = make_pipeline(StandardScaler(), KNeighborsClassifier())
    scores = cross_val_predict(
        pooled, inputs(study, table), table.y, cv=LeaveOneOut(), method="predict_proba"
    )
    assert study.results.models["m"].cv.auc == pytest.approx(roc_auc_score(table.y, scores[:, 1]))


def test_a_search_asks_once_for_what_its_classifiers_share():
    search = {
        "inputs": {"all": {"columns": ["x*"]}},
        "select": [{"mrmr": 1}, {"mrmr": 4}],
        "classifier": list(KERNELS),
    }
    plan = plan_for(models={"m": {"search": search}}, validation={"folds": 3})
    study, transport = run_recorded(plan, cohort(6))
    assert all(each.auc > 0.55 for each in study.results.models["m"].search.candidates)
    inner = [t for t in transport.tasks("a") if hasattr(t, "view") and t.view.split.second_fold]
    kinds = Counter(task.kind for task in inner)
    assert kinds["sum_groups"] == kinds["sum_classes"] == 2 * 3


def test_scores_follow_the_prevalence_and_ignore_other_patients():
    table = cohort(7, sizes=(120, 120, 120))
    table = table[(table.y == 0) | (table.index % 3 == 0)]
    study = run(plan_of(ALL, validation="none"), table)
    for name in ALL:
        scores = transform(study, table, name)
        assert scores.mean() == pytest.approx(table.y.mean(), abs=0.08)
        np.testing.assert_allclose(transform(study, table[5:6], name), scores[5:6], atol=1e-10)


def test_a_large_cohort_has_a_bounded_number_of_prototypes():
    study = run(plan_of({"m": "knn"}, validation="none"), cohort(8, sizes=(2500, 1000, 500)))
    step = steps(study, "m")[-1]
    assert MOST_GROUPS / 2 < len(step.points) <= MOST_GROUPS
    assert step.votes.sum() == pytest.approx(4000)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(0, 40))
def test_no_group_is_smaller_than_asked(seed, size, extra):
    values = np.random.default_rng(seed).choice([0, 1, np.nan], (size + extra, 2))
    sizes = np.bincount(similar_groups(values, size))
    assert sizes.min() >= size
    assert len(sizes) == len(values) // size
