import numpy as np
import pytest

from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.wire import encode
from tests.support import cohort, plan_for, run, run_recorded

MODEL = {"harmonize": "combat", "select": [{"mrmr": 8}, "lasso"]}
FIXED = {"folds": 5, "column": "fold"}


def test_shuffled_labels_score_chance():
    """Selecting among 150 columns before the split would score far above it."""
    aucs = []
    for seed in range(24):
        table = cohort(seed, sizes=[40, 40, 40], features=150)
        table["y"] = np.random.default_rng(seed).permutation(table.y)
        plan = plan_for(MODEL, train="ab", validate="c", validation={"folds": 3}, seed=seed)
        model = run(plan, table).results.models["m"]
        aucs.append((model.cv.auc, model.external.auc))
    errors = np.std(aucs, axis=0, ddof=1) / np.sqrt(len(aucs))
    assert (np.abs(np.mean(aucs, axis=0) - 0.5) < 3 * errors).all()
    assert errors.max() < 0.025


def fold_models(table):
    _, transport = run_recorded(plan_for(MODEL, validation=FIXED), table)
    (evaluation,) = (task for task in transport.tasks("a") if isinstance(task, Evaluate))
    return [encode(view) for view in evaluation.views]


@pytest.mark.parametrize("column", ["y", "x0"])
def test_held_out_patients_change_no_fitted_number(column):
    table = cohort(0, features=20)
    changed = table.copy()
    changed.loc[table.fold == 2, column] = 1 - table[column]
    same = [a == b for a, b in zip(fold_models(table), fold_models(changed), strict=True)]
    assert same == [False, True, False, False, False]


def test_a_validation_site_changes_no_fitted_number():
    table = cohort(0, features=20)
    changed = table.copy()
    changed.loc[table.site == "c", ["y", "x0"]] = 1 - table[["y", "x0"]]
    plan = plan_for(MODEL, train="ab", validate="c")
    first, second = (run(plan, rows).models["m"].predictors[0] for rows in (table, changed))
    assert encode(first) == encode(second)


def test_wildcards_pass_over_the_answer():
    table = cohort(0).assign(days=lambda t: t.y * 9, died=lambda t: t.y)
    survival = {"time": "days", "event": "died"}
    plan = plan_for({"inputs": {"columns": ["*"]}}, validation=FIXED, survival=survival)
    assert run(plan, table).results.models["m"].features == [f"x{index}" for index in range(8)]
