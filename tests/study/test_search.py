"""The nested search, against scikit-learn's loops on the pooled rows."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.errors import FedmarkerError
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import decode, encode
from fedmarker.methods.view import Split
from fedmarker.study.model_file import ModelFile
from fedmarker.study.plan import Plan
from fedmarker.study.search import InnerAuc
from fedmarker_server.report.page import render_report
from tests.support import cohort, federate, plan_for, run, run_recorded, score_tables

COLUMNS = {"first": ["x0", "x1", "x2"], "rest": ["x3", "x4", "x5", "x6", "x7"]}
PENALTIES = [0.001, 1.0]
GRID = {
    "inputs": {name: {"columns": columns} for name, columns in COLUMNS.items()},
    "classifier": [{"logistic": {"C": PENALTIES}}],
    "tolerance": 0,
}
CANDIDATES = list(product(COLUMNS.values(), PENALTIES))


def search_plan(grid=GRID, **more):
    return plan_for(**{"models": {"m": {"search": grid}}, **more})


def pooled_scores(candidate, train, test):
    columns, penalty = candidate
    model = make_pipeline(StandardScaler(), LogisticRegression(C=penalty, tol=1e-10, max_iter=999))
    return test.assign(score=model.fit(train[columns], train.y).predict_proba(test[columns])[:, 1])


def within_site_auc(parts):
    strata = [rows for part in parts for _, rows in part.groupby("site")]
    pairs = [rows.y.sum() * (1 - rows.y).sum() for rows in strata]
    return np.average([roc_auc_score(rows.y, rows.score) for rows in strata], weights=pairs)


def pooled_search(table, by):
    """Each candidate's held-out parts, and the place of the best."""
    parts = [
        [pooled_scores(one, table.drop(held.index), held) for _, held in table.groupby(by)]
        for one in CANDIDATES
    ]
    return parts, int(np.argmax([within_site_auc(own) for own in parts]))


@pytest.mark.parametrize(
    ("validation", "by"), [({"folds": 5, "column": "fold"}, "fold"), ("leave_one_site_out", "site")]
)
def test_it_equals_a_nested_loop_on_the_pooled_rows(validation, by):
    table = cohort(1, sizes=(60, 40, 50), signal=0.5)
    results = run(search_plan(validation=validation), table).results
    model = results.models["m"]
    parts, best = pooled_search(table, by)
    assert [c.auc for c in model.search.candidates] == pytest.approx(
        list(map(within_site_auc, parts))
    )
    aucs = [within_site_auc([part]) for part in parts[best]]
    assert model.search.candidates[best].rsd == pytest.approx(
        100 * np.std(aucs, ddof=1) / np.mean(aucs)
    )
    assert model.search.winner == best
    assert model.features == CANDIDATES[best][0]

    groups = [held for _, held in table.groupby(by)]
    winners = [pooled_search(table.drop(held.index), by)[1] for held in groups]
    nested = within_site_auc(parts[winner][fold] for fold, winner in enumerate(winners))
    assert model.search.fold_winners == winners
    assert model.cv.auc == model.search.nested_auc == pytest.approx(nested)
    assert model.search.gap == pytest.approx(within_site_auc(parts[best]) - nested)
    assert "xploratory" in render_report(results)


def test_leave_one_out_equals_scikit_learns():
    table = cohort(0, sizes=[24])
    study = run(plan_for(train="a", validation="leave_one_out"), table)
    candidate = ([f"x{index}" for index in range(8)], 1.0)
    scored = pd.concat(pooled_scores(candidate, table.drop(r), table.loc[[r]]) for r in table.index)
    assert study.results.models["m"].cv.auc == pytest.approx(roc_auc_score(scored.y, scored.score))
    search = (
        run(search_plan(train="a", validation="leave_one_out"), table).results.models["m"].search
    )
    assert len(search.fold_winners) == 24


def test_a_folds_labels_do_not_reach_its_own_choice():
    table = cohort(2, signal=0.2)
    flipped = table.assign(y=np.where(table.fold == 1, 1 - table.y, table.y))
    plan = search_plan(
        GRID | {"select": ["none", {"mrmr": 2}]}, validation={"folds": 5, "column": "fold"}
    )
    views = []
    for patients in (table, flipped):
        (task,) = (t for t in run_recorded(plan, patients)[1].tasks("a") if t.kind == "evaluate")
        views.append(list(map(encode, task.views)))
    assert views[0][0] == views[1][0]
    assert views[0][1] != views[1][1]


def test_rounds_do_not_grow_with_the_candidates():
    def rounds(copies):
        grid = {"inputs": {str(n): {"columns": ["x*"]} for n in range(copies)}}
        return run(search_plan(grid, validation={"folds": 3}), cohort(0)).results.rounds

    assert rounds(1) == rounds(6)


def test_among_near_ties_the_steadiest_wins():
    search = run(search_plan(GRID | {"tolerance": 0.5}), cohort(0)).results.models["m"].search
    assert search.winner == np.argmin([candidate.rsd for candidate in search.candidates])


def test_outcomes_may_choose_different_inputs_and_predict_follows_each(tmp_path):
    table = cohort(0).assign(z=lambda t: (t.x6 > t.x6.median()) * 1, y=lambda t: (t.x0 > 0) * 1)
    plan = search_plan(outcomes=[{"column": "y"}, {"column": "z"}], validation={"folds": 3})
    del plan["outcome"]
    model = decode(encode(run(plan, table).models["m"]), ModelFile)
    assert [list(each.features) for each in model.predictors] == list(COLUMNS.values())
    table.to_csv(tmp_path / "new.csv", index=False)
    scored = score_tables(model, tmp_path / "new.csv", site=None, homes=[], cache=tmp_path)
    scores = np.array([own for _, own in scored])
    assert min(roc_auc_score(table.y, scores[:, 0]), roc_auc_score(table.z, scores[:, 1])) > 0.9


def test_a_site_scores_candidates_only_on_the_plans_inner_parts(tmp_path):
    plan = search_plan(validation={"folds": 3})
    task = next(t for t in run_recorded(plan, cohort(0))[1].tasks("a") if t.kind == "inner_auc")
    parsed, transport = federate(tmp_path, plan, cohort(0))
    crafted = InnerAuc(
        view=task.view.model_copy(update={"split": Split(patient=3)}), outers=[Split()]
    )
    with pytest.raises(SiteRefusedError, match="outside_plan"):
        Rounds(transport, parsed.hash, run="0" * 32)([Call(crafted, ("a", "b", "c"))])


def test_lists_of_options_are_spread_and_the_plan_survives_json():
    written = plan_for(
        search={
            "inputs": [{"radiomics": "wavelet"}, {"columns": ["age"]}],
            "select": ["none", [{"mrmr": [10, 30]}, "lasso"]],
            "resample": ["none", "smote"],
            "classifier": ["logistic", {"mlp": {"hidden_layer_sizes": [8, 4], "alpha": [0.1, 2]}}],
            "robustness": True,
        }
    )
    plan = Plan.model_validate(written)
    model = plan.models["search"]
    assert len(model.candidates()) == 2 * 3 * 2 * 3
    assert [bool(v.harmonize) for v in model.variants()] == [True, False]
    assert model.labels(model.candidates()[-1]) == {
        "inputs": "age",
        "select": "mrmr(features=30) + lasso",
        "resample": "smote",
        "classifier": "mlp(hidden_layer_sizes=[8, 4], alpha=2.0)",
    }
    assert Plan.model_validate_json(plan.model_dump_json()).hash == plan.hash


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (search_plan(validation={"folds": 2}), "need `folds: 3`"),
        (search_plan(GRID | {"select": "lasso"}, validation={"folds": 3}), "need `folds: 4`"),
        (search_plan(GRID | {"classifier": ["logistc"]}), "Did you mean 'logistic'"),
        (search_plan(GRID | {"select": [{"mrmr": list(range(1, 2000))}]}), "at most 5,000"),
        (search_plan({"inputs": {"columns": ["y"]}}), "leaks the answer"),
        (search_plan(GRID | {"select": []}), "an empty list"),
        (plan_for(validation="leave_one_out"), "one training site"),
    ],
)
def test_a_bad_search_is_refused(plan, message):
    with pytest.raises(ValueError, match=message):
        Plan.model_validate(plan)


def test_a_key_both_inside_and_beside_the_search_is_refused():
    model = {"select": "mrmr", "search": GRID | {"select": "lasso"}}
    with pytest.raises(ValueError, match="`select` stands both"):
        Plan.model_validate(plan_for(models={"m": model}))


def test_leave_one_outs_winners_are_not_in_the_patients_order():
    grid = GRID | {"classifier": "naive_bayes"}
    plan = search_plan(grid, train="a", validation="leave_one_out")
    winners = run(plan, cohort(0, sizes=[20], signal=0)).results.models["m"].search.fold_winners
    assert len(set(winners)) == 2
    assert winners == sorted(winners)


def test_a_winner_that_keeps_no_input_gives_way_to_the_next():
    grid = {
        "inputs": {"flat": {"columns": ["flat"]}, "all": {"columns": ["x*"]}},
        "select": [{"variance": 1e9}, "none"],
        "classifier": ["naive_bayes", "qda"],
        "tolerance": 0.5,
    }
    model = run(search_plan(grid, validation="none"), cohort(0).assign(flat=1)).results.models["m"]
    assert [c.auc is not None for c in model.search.candidates] == [False] * 6 + [True] * 2
    assert model.search.winner in (6, 7)
    assert len(model.features) == 8
    with pytest.raises(FedmarkerError, match="no input left"):
        run(search_plan(grid | {"select": {"variance": 1e9}}), cohort(0).assign(flat=1))
