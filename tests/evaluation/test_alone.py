"""Each hospital alone against the federation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedmarker.errors import LocalError
from fedmarker.evaluation.comparison.alone import FitAlone, fitted_alone
from fedmarker.study.plan import Plan
from tests.networks.scans import network_plan, scan_cohort
from tests.support import cohort, plan_for, run

COLUMNS = ["age", "sex", "cp", "trestbps", "thalach", "exang", "oldpeak"]
TABLE = {"inputs": {"columns": ["x*"]}}
OTHERS = {
    "m": TABLE,
    "search": {"search": {**TABLE, "select": [{"mrmr": [1, 3]}]}},
    "stack": {"inputs": {"scores": ["m"], "columns": ["x0"]}},
}


def scikit_auc(training, site):
    wins = pairs = 0
    for fold, held in site.groupby("fold"):
        own = training[training["fold"] != fold]
        logistic = LogisticRegression(C=1.0, tol=1e-10, max_iter=1000)
        model = make_pipeline(SimpleImputer(), StandardScaler(), logistic)
        scores = model.fit(own[COLUMNS], own["y"]).decision_function(held[COLUMNS])
        count = held["y"].sum() * (1 - held["y"]).sum()
        wins, pairs = wins + count * roc_auc_score(held["y"], scores), pairs + count
    return wins / pairs


def test_hearts_hospitals_alone_equal_scikit_learn(data):
    table = pd.read_csv(data / "heart/patients.csv").rename(columns={"disease": "y"})
    table["fold"] = table.groupby(["site", "y"]).cumcount() % 5 + 1
    model = {"inputs": {"columns": COLUMNS}, "classifier": {"logistic": {"C": 1.0}}}
    plan = plan_for(model, train=table["site"].unique(), validation={"column": "fold"}, min_cell=1)
    results = run(plan, table).results
    found = results.comparators["y"].alone["m"]
    for name, site in table.groupby("site"):
        alone, federated, own = scikit_auc(site, site), scikit_auc(table, site), found.sites[name]
        assert own.alone.value == pytest.approx(alone, abs=1e-6)
        assert own.gain.value == pytest.approx(federated - alone, abs=1e-6)
        assert own.gain.p <= own.gain.p_holm
    assert found.federated == pytest.approx(results.models["m"].cv.auc)


@pytest.mark.parametrize("validation", [{"folds": 4}, "holdout", "leave_one_site_out"])
def test_a_hospital_alone_is_a_study_of_that_hospital(validation):
    table, more = cohort(1), {"models": OTHERS, "validation": validation}
    found = run(plan_for(**more, evaluation={"alone": list(OTHERS)}), table).results
    if validation == "leave_one_site_out":
        more["validation"] = "folds"
    for name, model in run(plan_for(train="b", **more), table).results.models.items():
        alone = found.comparators["y"].alone[name].sites["b"].alone
        assert [alone.value, *alone.ci] == pytest.approx([model.cv.auc, *model.cv.auc_ci])


@pytest.mark.slow
def test_a_named_network_is_trained_alone(tmp_path):
    table, more = scan_cohort(tmp_path), {"validation": "holdout"}
    found = run(network_plan({"rounds": 1}, **more, evaluation={"alone": ["m"]}), table).results
    lone = run(network_plan({"rounds": 1}, **more, train="a"), table).results.models["m"]
    assert found.comparators["y"].alone["m"].sites["a"].alone.value == pytest.approx(lone.cv.auc)


def test_the_sites_own_files_stay_and_only_aucs_leave(monkeypatch):
    fit, answers = FitAlone.run, []

    def watched(task, site):
        def files():
            paths = (*site.store.kept.rglob("*"), *site.store.scratch.rglob("*"))
            return {path: path.read_bytes() for path in paths if path.is_file()}

        before = files()
        answers.append(fit(task, site))
        assert before and files() == before
        return answers[-1]

    monkeypatch.setattr(FitAlone, "run", watched)
    run(plan_for(models=OTHERS, evaluation={"alone": ["stack"]}), cohort(0))
    assert len(answers) == 3
    assert [np.size(part) for _, part in answers[0].models["stack"]["y"]] == [2, 2, 4, 1, 1, 1]


def test_a_small_hospital_gets_a_reason_and_another_sites_reference_is_dropped():
    plan = plan_for({"harmonize": {"combat": {"reference": "a"}}})
    found = run(plan, cohort(0, (60, 45, 6))).results.comparators["y"].alone["m"]
    assert "Too few" in found.sites["c"].withheld and found.sites["c"].alone is None
    assert (found.sites["b"].n, found.n) == (45, 105)


def test_a_hospital_without_the_inputs_scores_chance():
    table = cohort(0)
    table.loc[table["site"] == "c", "x1"] = np.nan
    found = run(plan_for({"inputs": {"columns": ["x1"]}}), table).results.comparators["y"]
    assert found.alone["m"].sites["c"].alone.value == 0.5


def test_a_fit_that_fails_alone_gives_a_fixed_reason_and_the_study_goes_on(monkeypatch):
    def fail(*_):
        raise LocalError("not_converged", "Patient a-0001 is to blame.")

    monkeypatch.setattr("fedmarker.evaluation.comparison.alone.refit", fail)
    found = run(plan_for(), cohort(0)).results.comparators["y"].alone["m"]
    assert "could not be fitted" in found.sites["a"].withheld and "No hospital" in found.withheld
    assert "a-0001" not in found.model_dump_json()


def test_which_models_are_fitted_alone():
    def names(**more):
        return fitted_alone(Plan.model_validate(plan_for(models=OTHERS, **more)))

    assert names() == ["m"]
    assert names(train="a") == names(validation="none") == names(evaluation={"alone": []}) == []


@pytest.mark.parametrize(
    ("plan", "fix"),
    [
        (plan_for(models={"mm": TABLE}), "Did you mean 'mm'"),
        (plan_for({"privacy": {"epsilon": 3}}), "outside its epsilon"),
        (plan_for(train="a"), "several training sites"),
        (plan_for(validation="none"), "a `validation`"),
    ],
)
def test_a_model_that_cannot_be_fitted_alone_is_refused(plan, fix):
    with pytest.raises(ValueError, match=fix):
        Plan.model_validate(plan | {"evaluation": {"alone": ["m"]}})
