import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from sklearn.metrics import roc_auc_score

from fedmarker.errors import FedmarkerError
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.view import FittingSum
from fedmarker.privacy.blocks import CountBlocks
from fedmarker.study.plan import Plan
from fedmarker.study.results import Results
from tests.privacy.support import BOUNDS, private_plan
from tests.support import cohort, fedmarker, plan_for, run, run_recorded, transform, write_study

LOOSE = {"epsilon": 1e9, "privacy": {"clip_norm": 10}, "validation": "none"}


@pytest.mark.parametrize(
    ("private", "plain", "distance"),
    [
        ({"logistic": {"max_iter": 150}}, "logistic", 0.01),
        (
            {"logistic": {"max_iter": 150, "C": 0.1, "l1_ratio": 1}},
            {"logistic": {"C": 0.1, "l1_ratio": 1}},
            0.02,
        ),
        ("mlp", "mlp", 0.05),
    ],
)
def test_with_a_huge_epsilon_the_fit_approaches_the_plain_one(private, plain, distance):
    table = cohort(0)
    table.loc[::7, "x1"] = np.nan
    noised = run(private_plan({"classifier": private}, **LOOSE), table)
    exact = run(plan_for({"classifier": plain}, validation="none"), table)
    assert np.abs(transform(noised, table) - transform(exact, table)).max() < distance


def test_with_a_huge_epsilon_combat_brings_the_sites_together():
    table = cohort(0, sizes=(300, 300, 300))
    table.loc[table.site == "b", "x0"] = table.x0 / 2 + 3
    model = {"harmonize": "combat", "classifier": {"logistic": {"max_iter": 1}}}
    study = run(private_plan(model, **LOOSE), table)
    sites = pd.DataFrame(transform(study, table, through=Harmonize)).groupby(table.site)
    assert np.ptp(sites.mean(), axis=0).max() < 0.002
    assert (sites.std().max() / sites.std().min()).max() < 1.1


def test_two_runs_with_one_seed_differ_in_every_fitted_number():
    plan = private_plan({"harmonize": "combat"}, epsilon=8, validation="none")
    first, second = (run(plan, cohort(0)).models["m"].predictors[0] for _ in range(2))
    assert first.threshold != second.threshold
    _, *fitted = zip(first.view.steps, second.view.steps, strict=True)
    for (one, other), name in zip(fitted, ("means", "sd", "mean", "weights"), strict=True):
        assert (getattr(one, name) != getattr(other, name)).all()
    one, other = (step.known["a"] for step in fitted[1])
    assert (one.shift != other.shift).all()
    assert (one.scale != other.scale).all()


@pytest.mark.parametrize("validation", ["folds", "leave_one_site_out"])
def test_nothing_exact_shapes_the_model(validation, monkeypatch):
    """With false counts and the same noise, it is the same model. Empty columns stay in it."""
    monkeypatch.setattr("fedmarker.methods.noised.secure_normal", lambda n: np.cos(np.arange(n)))
    table = cohort(0).assign(x6=np.nan, x7=1.0, stage="early")
    model = {"inputs": {"columns": ["x*", "stage"]}, "harmonize": "combat"}
    columns = BOUNDS | {"stage": {"levels": ["early", "late"]}}
    plan = private_plan(model, validation=validation, columns=columns)
    study, transport = run_recorded(plan, table)
    assert all(isinstance(t, NoisedSum) for t in transport.tasks("a") if isinstance(t, FittingSum))
    assert study.results.models["m"].features == [*BOUNDS, "stage=early", "stage=late"]

    count = CountBlocks.run
    monkeypatch.setattr(CountBlocks, "run", lambda *both: (count(*both)[0] * [2, 7],))
    assert run(plan, table).results.models["m"] == study.results.models["m"]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"select": [{"mrmr": 3}, "lasso"]}, "`mrmr`, `lasso` cannot be made private"),
        ({"harmonize": {"combat": {"batch": "scanner"}}}, "ComBat's `batch` cannot"),
        ({"harmonize": {"combat": {"covariates": ["x0"]}}}, "ComBat's `covariates` cannot"),
        ({"harmonize": {"combat": {"reference": "a"}}}, "ComBat's `reference` cannot"),
        ({"inputs": {"columns": ["x0", "age"]}}, r"columns: {age: {bounds: \[LOW, HIGH\]}}"),
        ({"privacy": None, "classifier": {"logistic": {"max_iter": 9}}}, "drop `max_iter`"),
    ],
)
def test_what_cannot_be_private_is_refused_by_name(model, words):
    with pytest.raises(ValidationError, match=words):
        Plan.model_validate(private_plan(model))


def test_a_column_that_a_wildcard_finds_needs_bounds_too():
    with pytest.raises(FedmarkerError, match=r"columns: {x_new: {bounds"):
        run(private_plan(), cohort(0).assign(x_new=1.0))


def test_private_radiomics_learn_and_their_file_repeats_the_evaluation(data, tmp_path):
    plan = {
        "name": "nodules",
        "sites": {"train": ["ge", "philips"], "validate": ["siemens"]},
        "outcome": {"column": "malignant", "positive": 1},
        "models": {"m": {"inputs": {"radiomics": "original"}, "privacy": {"epsilon": 8}}},
    }
    study, _ = write_study(tmp_path, plan, pd.DataFrame())
    table, out = data / "lidc" / "patients.csv", tmp_path / "out"
    fedmarker("simulate", study, "--data", table, "--out", out)
    results = Results.model_validate_json((out / "results.json").read_text()).models["m"]
    assert results.cv.auc > 0.85
    fedmarker("predict", out / "models" / "m.fedmarker", "--data", table, "--out", out / "s.csv")
    scored = pd.read_csv(out / "s.csv").merge(pd.read_csv(table)).query("site == 'siemens'")
    assert roc_auc_score(scored.malignant, scored.score) == pytest.approx(results.external.auc)
