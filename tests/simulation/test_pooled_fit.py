"""The pooled fit beside the federation's."""

import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.study.results import Results
from fedmarker_simulation.run import simulate_study
from tests.support import cohort, plan_for, write_study

INPUTS = {"inputs": {"columns": ["x*", "grade"]}}
SUMS = {
    "plain": INPUTS,
    "selected": {**INPUTS, "harmonize": "combat", "select": [{"mrmr": 4}, "lasso"]},
    "scanners": {**INPUTS, "harmonize": {"combat": {"batch": "scanner", "covariates": ["age"]}}},
}


def simulate(folder, plan):
    table = cohort(2, (60, 50, 50, 40), signal=0.6)
    table["grade"] = [("low", "high", "mid")[row % 3] for row in table.index]
    table["scanner"] = [("old", "new")[row // 4 % 2] for row in table.index]
    table["age"] = table.index % 17 + 50
    study, data = write_study(folder, plan, table)
    simulate_study(study, data=data, out=folder / "out")
    return Results.model_validate_json((folder / "out/results.json").read_text()), table


@pytest.mark.parametrize("validation", ["folds", "leave_one_site_out", "holdout"])
def test_sums_give_the_pooled_auc(tmp_path, validation):
    plan = plan_for(validate="d", models=SUMS, validation=validation, evaluation={"alone": []})
    results, _ = simulate(tmp_path, plan)
    for name, model in results.models.items():
        found = results.comparators["y"].pooled[name]
        assert found.cv.pooled == pytest.approx(model.cv.auc, abs=1e-6)
        assert found.external.pooled == pytest.approx(model.external.auc, abs=1e-6)


def test_other_methods_show_their_distance(tmp_path):

    forest = {**INPUTS, "classifier": {"random_forest": {"n_estimators": 9}}}
    models = {"forest": forest, "knn": {"inputs": {"columns": ["x*"]}, "classifier": "knn"}}
    plan = plan_for(validate="d", models=models, validation="none", min_cell=1)
    results, table = simulate(tmp_path, plan)
    pooled = results.comparators["y"].pooled
    found = pooled["forest"].external
    assert found.distance == results.models["forest"].external.auc - found.pooled != 0
    x, new = table.filter(regex=r"^x\d"), table["site"] == "d"
    knn = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(x[~new], table["y"][~new])
    expected = roc_auc_score(table["y"][new], knn.predict_proba(x[new])[:, 1])
    assert pooled["knn"].external.pooled == pytest.approx(expected, abs=1e-6)


def test_it_can_be_switched_off(tmp_path):
    results, _ = simulate(tmp_path, plan_for(evaluation={"pooled": False}))
    assert results.comparators["y"].pooled == {}
