import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import decode, encode
from fedmarker.methods.impute import SumValues
from fedmarker.methods.view import Split
from fedmarker.study.model_file import ModelFile
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from tests.support import cohort, federate, plan_for, run, run_recorded, score_tables

BASE, OWN = ["x0", "x1", "x3", "x4"], ["x2", "x5"]
FIXED = {"folds": 5, "column": "fold"}


def stack_plan(base=None, stack=None, **more):
    models = {
        "m": {"inputs": {"scores": ["base"], "columns": OWN}, **(stack or {})},
        "base": {"inputs": {"columns": BASE}, **(base or {})},
    }
    return plan_for(**{"validation": FIXED, **more}) | {"models": models}


def logistic(x, y):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    return make_pipeline(StandardScaler(), model).fit(np.asarray(x), y)


def nested_loop(rows, by):
    """The stack's regression, and a function that scores new rows."""
    scores = np.zeros(len(rows))
    for part in rows[by].unique():
        held = rows[by] == part
        base = logistic(rows[~held][BASE], rows[~held].y)
        scores[held] = base.decision_function(rows[held][BASE].to_numpy())
    base, top = logistic(rows[BASE], rows.y), logistic(np.c_[scores, rows[OWN]], rows.y)
    return top[-1], lambda new: top.predict_proba(
        np.c_[base.decision_function(new[BASE].to_numpy()), new[OWN]]
    )[:, 1]


def saved_scores(study, table, folder, homes=()):
    table.to_csv(folder / "new.csv", index=False)
    model = decode(encode(study.models["m"]), ModelFile)
    rows = dict(score_tables(model, folder / "new.csv", site=None, homes=homes, cache=folder))
    return np.array([rows[patient][0] for patient in table.patient_id])


def fold_views(plan, table):
    tasks = run_recorded(plan, table)[1].tasks("a")
    return next(task.views for task in tasks if isinstance(task, Evaluate) and task.model == "m")


@pytest.fixture(scope="module")
def table():
    return cohort(0, (60, 40, 50, 40), signal=0.7)


@pytest.mark.parametrize(
    ("validation", "by", "train"),
    [(FIXED, "fold", "abc"), (FIXED, "fold", "a"), ("leave_one_site_out", "site", "abc")],
)
def test_the_saved_stack_equals_a_nested_loop(table, tmp_path, validation, by, train):
    table = table[table.site.isin([*train, "d"])]
    study = run(stack_plan(validation=validation, train=train, validate="d"), table)
    new = table[table.site == "d"]
    expected = nested_loop(table[table.site != "d"], by)[1](new)
    np.testing.assert_allclose(saved_scores(study, new, tmp_path), expected, rtol=0, atol=1e-6)
    assert study.results.models["m"].features == ["base score", *OWN]
    assert study.results.models["m"].external.auc == pytest.approx(roc_auc_score(new.y, expected))


@pytest.mark.parametrize(("validation", "by"), [(FIXED, "fold"), ("leave_one_site_out", "site")])
def test_each_splits_stack_equals_a_nested_loop(table, validation, by):
    views = fold_views(stack_plan(validation=validation, train="abcd"), table)
    for view, part in zip(views, table[by].unique(), strict=True):
        top, _ = nested_loop(table[table[by] != part], by)
        expected = np.append(top.intercept_, top.coef_)
        np.testing.assert_allclose(view.steps[-1].weights, expected, rtol=0, atol=1e-6)


def test_a_held_out_fold_changes_nothing_in_its_stack(table):
    changed = table.copy()
    changed.loc[table.fold == 2, ["y", "x0", "x2"]] = 1 - table[["y", "x0", "x2"]]
    plan = stack_plan({"harmonize": "combat"}, train="abcd")
    first, second = (map(encode, fold_views(plan, rows)) for rows in (table, changed))
    assert [a == b for a, b in zip(first, second, strict=True)] == [0, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("validation", "train", "stack"),
    [
        ("holdout", "abc", {"select": ["screen"]}),
        ("none", "abc", {"harmonize": "combat"}),
        ("leave_one_site_out", "ab", {}),
        ("holdout", "a", {"resample": "smote"}),
    ],
)
def test_the_file_repeats_the_evaluation_with_combat(table, tmp_path, validation, train, stack):
    table = table[table.site.isin([*train, "d"])]
    plan = stack_plan({"harmonize": "combat"}, stack, validation=validation, train=train)
    plan["sites"]["validate"] = ["d"]
    parsed, transport = federate(tmp_path, plan, table)
    study = run_study(parsed, Rounds(transport, parsed.hash, run="0" * 32))
    new, results = table[table.site == "d"], study.results.models["m"]
    scores = saved_scores(study, new, tmp_path)
    assert roc_auc_score(new.y, scores) == pytest.approx(results.external.auc)
    few = saved_scores(study, new[:3], tmp_path, homes=[tmp_path / "sites" / "d"])
    np.testing.assert_allclose(few, scores[:3], rtol=0, atol=1e-9)
    assert not np.allclose(saved_scores(study, new[:3], tmp_path), few)
    assert results.external.auc_unadapted is not None
    assert (results.cv is None) == (validation == "none")
    assert bool(results.odds_ratios) == ("select" in stack)


def test_a_site_refuses_feeds_that_the_plan_does_not_give(table, tmp_path):
    plan = stack_plan(train="abcd")
    view, other, *_ = fold_views(plan, table)
    (feed,) = view.feeds

    def changed(message, **fields):
        return message.model_copy(update=fields)

    def ask(name, view):
        (tmp_path / name).mkdir()
        parsed, transport = federate(tmp_path / name, plan, table)
        rounds = Rounds(transport, parsed.hash, run="0" * 32)
        return rounds([Call(SumValues(view=view), tuple("abcd"))])

    ask("as_planned", view)
    wrong = {
        "to_the_base": changed(feed.whole, feeds=(feed,)),
        "twice": changed(view, feeds=(feed, feed)),
        **{
            name: changed(view, feeds=(changed(feed, **fields),))
            for name, fields in {
                "own": {"whole": view, "parts": ()},
                "unknown": {"whole": changed(feed.whole, model="nobody"), "parts": ()},
                "other_split": {"whole": changed(feed.whole, split=Split())},
                "other_parts": {"parts": other.feeds[0].parts},
                "other_columns": {"whole": changed(feed.whole, layout=view.layout)},
            }.items()
        },
    }
    for name, each in wrong.items():
        with pytest.raises(SiteRefusedError) as error:
            ask(name, each)
        assert error.value.codes["a"] == "outside_plan", name


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (stack_plan(stack={"inputs": {"scores": ["bse"]}}), "Did you mean 'base'"),
        (stack_plan(stack={"inputs": {"scores": ["m"]}}), "cannot take the scores"),
        (stack_plan(stack={"inputs": {"scores": ["base", "base"]}}), "base"),
        (stack_plan(stack={"privacy": {"epsilon": 3}}), "scores"),
        (stack_plan(validation={"folds": 2}), "folds: 3"),
        (stack_plan(validation="leave_one_out", train="a"), "leave_one_out"),
        (stack_plan(base={"outcomes": ["z"]}), "unknown outcome"),
    ],
)
def test_a_bad_plan_names_its_fault(plan, message):
    with pytest.raises(ValidationError, match=message):
        Plan.model_validate(plan)
