"""Validating a model file at new sites, without training."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.evaluation.held_out import HeldOut
from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import encode
from fedmarker.methods.view import Feed
from fedmarker.options import read_options
from fedmarker.study.model_file import ModelFile
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker.study.saved_files import open_saved
from fedmarker_client.approvals import Terms
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_client.notice import write_notice
from fedmarker_client.policy import Policy
from fedmarker_client.snapshot import Snapshot
from fedmarker_simulation.run import simulate_study
from fedmarker_simulation.sites import set_up_sites
from tests.networks.scans import network_plan, scan_cohort
from tests.support import Recorder, cohort, plan_for, run, score_tables, write_study

SAMPLES = Path(__file__).parents[1] / "released" / "samples"
SEX = {"inputs": {"columns": ["x*", "sex"]}}
COMBAT = {"harmonize": {"combat": {"covariates": ["sex"], "batch": "scanner"}}}
GRADE = {"column": "grade", "classes": ["low", "mid", "high"]}
REPORT = {"column": "report", "terms": ["spiculation"]}


def with_findings(table):
    rng = np.random.default_rng(1)
    spiculated = (table.x2 > 0).astype(int)
    return table.assign(
        sex=np.where(rng.random(len(table)) < 0.25 + table.y / 2, "F", "M"),
        scanner=rng.choice(["old", "new"], len(table)),
        grade=np.array(GRADE["classes"])[np.argsort(np.argsort(table.x1)) * 3 // len(table)],
        spiculated=spiculated,
        report=np.where(spiculated, "Spiculation.", "No spiculation."),
    )


@pytest.fixture(scope="module")
def table():
    return with_findings(cohort(0, (60, 50, 60), features=5))


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return with_findings(scan_cohort(tmp_path_factory.mktemp("scans"), sizes=(40, 40, 20)))


def training(model=None, **more):
    return plan_for(model, **{"train": "ab", "validate": "c", "validation": "none", **more})


def several(plan, **outcomes):
    return {key: value for key, value in plan.items() if key != "outcome"} | {"outcomes": outcomes}


@pytest.fixture(scope="module")
def combat(table):
    return run(training(COMBAT), table)


@pytest.fixture(scope="module")
def graded(table):
    return run(several(training(), y="y", grade=GRADE), table)


def validation(study, folder, *, sites="c", **more):
    """The model and its outcome go by other names than they had."""
    (folder / "m.fedmarker").write_bytes(encode(study.models["m"]))
    return {
        "name": "later",
        "sites": {"validate": list(sites)},
        "outcome": {"name": "cancer", "column": "y", "positive": 1},
        "models": {"old": {"file": "m.fedmarker"}},
        **more,
    }


def federate(folder, plan, table):
    study, data = write_study(folder, plan, table)
    parsed = read_options(study, Plan)
    transport = Recorder(set_up_sites(parsed, data, folder / "sites"))
    return parsed, Rounds(transport, parsed.hash, run="0" * 32)


def validate(folder, plan, table):
    return run_study(*federate(folder, plan, table)).results


def simulate(folder, plan, table, **options):
    study, data = write_study(folder, plan, table)
    return simulate_study(study, data=data, **{"out": folder / "out", **options})


def predict(file, rows, folder, homes=()):
    rows.to_csv(folder / "new.csv", index=False)
    scored = score_tables(
        ModelFile.read(file), folder / "new.csv", site=None, homes=homes, cache=folder / "cache"
    )
    return np.array([scores for _, scores in scored])


@pytest.fixture
def scores(monkeypatch):
    """Those that the sites evaluate, by model and outcome."""
    seen, save = {}, HeldOut.save

    def record(held, site, model, outcome):
        seen[model, outcome] = held.scores
        save(held, site, model, outcome)

    monkeypatch.setattr(HeldOut, "save", record)
    return seen


def assert_repeats(plan, table, folder, scores):
    study = run(plan, table)
    results = validate(folder, validation(study, folder), table)
    first, again = study.results.models["m"], results.models["old"]
    np.testing.assert_array_equal(scores["old", "cancer"], scores["m", "y"])
    assert again.external.auc is not None and again.external == first.external
    assert (again.threshold, again.features, again.cv) == (first.threshold, first.features, None)
    assert again.origin.training_sites == ["a", "b"] and not again.origin.not_external
    return again


def stacked(plan, **top):
    base = {"inputs": {"columns": ["x0", "x1"]}, "harmonize": "combat", "outcomes": ["y"]}
    findings = {"inputs": {"report": REPORT}, "outcomes": ["spiculated"]}
    top = {"inputs": {"scores": ["base", "findings"], "columns": ["x3"]}, "outcomes": ["y"], **top}
    models = {"m": top, "base": base, "findings": findings}
    return several(plan, y="y", spiculated="spiculated") | {"models": models}


@pytest.mark.parametrize(
    "plan",
    [
        training(COMBAT),
        training(SEX | {"select": [{"mrmr": 2}], "classifier": "decision_tree"}),
        stacked(training(validation={"folds": 3})),
    ],
)
def test_figures_and_scores_are_those_of_the_first_study(plan, table, tmp_path, scores):
    assert_repeats(plan, table, tmp_path, scores)


@pytest.mark.parametrize(
    "model",
    [
        {"harmonize": "combat"},
        pytest.param(
            {"inputs": {"columns": ["x*"]}, "harmonize": "combat"}, marks=pytest.mark.slow
        ),
    ],
)
def test_networks_repeat_too(model, scans, tmp_path, scores):
    assert_repeats(network_plan({"rounds": 1}, model=model), scans, tmp_path, scores)


def test_several_outcomes_are_matched_by_name(graded, table, tmp_path):
    plan = several(validation(graded, tmp_path), grade=GRADE, other="spiculated", y="y")
    again = validate(tmp_path, plan, table).models["old"].by_outcome()
    assert list(again) == ["grade", "y"] and again["grade"].classes == GRADE["classes"]
    for key, first in graded.results.models["m"].by_outcome().items():
        assert first.external.auc > 0.6 and again[key].external == first.external


@pytest.mark.parametrize("name", ["radiomics", "clinical", "private"])
def test_released_files_give_the_scores_of_predict(name, scans, tmp_path, scores):
    rows = scans.assign(grade=["low", "high", "high"] * 33 + ["low"]).query("site == 'c'")
    file = SAMPLES / "models" / f"{name}.fedmarker"
    plan = plan_for(train="", validate="c") | {"models": {"old": {"file": str(file)}}}
    parsed, rounds = federate(tmp_path, plan, rows)
    home = SiteHome(tmp_path / "sites" / "c")
    strict = Policy(forbid_non_private=True, epsilon_budget=0)
    home.write_settings(home.settings().model_copy(update={"policy": strict}))
    again = run_study(parsed, rounds).results.models["old"]
    expected = predict(file, rows, tmp_path)
    np.testing.assert_allclose(scores["old", "y"], expected)
    assert again.external.auc == pytest.approx(roc_auc_score(rows.y, expected))
    assert bool(again.origin.epsilon) == (name == "private") and not Ledger(home).charges()


def test_the_assessments_repeat_the_first_studys_external_figures(table, tmp_path):
    rng = np.random.default_rng(2)
    rows = table.assign(days=rng.integers(1, 900, len(table)), died=rng.integers(0, 2, len(table)))
    more = {"survival": {"time": "days", "event": "died"}, "evaluation": {"subgroups": ["sex"]}}
    plan = training(**more)
    plan["models"]["n"] = {"inputs": {"columns": ["x0", "sex"]}}
    first = run(plan, rows)
    (tmp_path / "n.fedmarker").write_bytes(encode(first.models["n"]))
    files = {name: {"file": f"{name}.fedmarker"} for name in "mn"}
    again = simulate(tmp_path, validation(first, tmp_path, outcome="y", models=files, **more), rows)
    assert again.comparators["y"].external == first.results.comparators["y"].external is not None
    for name, model in first.results.models.items():
        assert model.external.subgroups and again.models[name].external == model.external
        assert model.survival and again.models[name].survival == model.survival
    assert again.baseline and "Not trained here" in (tmp_path / "out" / "report.html").read_text()


def test_a_private_models_inputs_are_not_described_unasked(table, tmp_path):
    private = {"inputs": {"columns": ["x0"]}, "privacy": {"epsilon": 8}}
    study = run(training(private, columns={"x0": {"bounds": [-5, 5]}}), table)
    plan = validation(study, tmp_path)
    assert validate(tmp_path, plan, table).baseline is None
    assert simulate(tmp_path, plan | {"evaluation": {"baseline": ["x0"]}}, table).baseline


def test_a_new_site_keeps_its_adaptation_for_predict(combat, table, tmp_path, scores):
    validate(tmp_path, validation(combat, tmp_path), table)
    file, one = tmp_path / "m.fedmarker", table.query("site == 'c'")[:1]
    kept = predict(file, one, tmp_path, [tmp_path / "sites" / "c"])
    assert kept == pytest.approx(scores["old", "cancer"][:1])
    assert kept != pytest.approx(predict(file, one, tmp_path))


@pytest.mark.parametrize("name", "aA")
def test_a_training_site_is_flagged_and_scored_as_by_predict(name, combat, table, tmp_path, scores):
    rows = table.query("site == 'a'")[:30].assign(site=name)
    origin = validate(tmp_path, validation(combat, tmp_path, sites=name), rows).models["old"].origin
    assert origin.not_external == [name] and f"having trained it: {name}." in origin.describe()
    expected = predict(tmp_path / "m.fedmarker", rows, tmp_path)
    np.testing.assert_allclose(scores["old", "cancer"], expected)


def test_columns_that_change_no_score_may_be_absent(table, tmp_path):
    study = run(training(SEX | {"select": [{"mrmr": 1}]}), table)
    first = study.results.models["m"]
    rows = table[["patient_id", "site", "y", first.features[0].partition("=")[0]]]
    again = validate(tmp_path, validation(study, tmp_path), rows).models["old"]
    assert again.external.auc == first.external.auc


@pytest.mark.parametrize("column", ["x1", "sex", "scanner"])
def test_a_missing_column_is_named_before_approval(column, combat, table, tmp_path):
    with pytest.raises(FedmarkerError, match=f"has no column '{column}'"):
        federate(tmp_path, validation(combat, tmp_path), table.drop(columns=column))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(x1="high"), "'x1'.*holds text, but model old"),
        (lambda rows: rows.assign(sex=rows.y), r"'sex'.*none of the values.*\(f, m\)"),
    ],
)
def test_a_recoded_column_stops_the_first_round(change, message, combat, table, tmp_path):
    plan, rounds = federate(tmp_path, validation(combat, tmp_path), change(table))
    with pytest.raises(SiteRefusedError, match="other_coding"):
        run_study(plan, rounds)
    assert rounds.count <= 1
    with pytest.raises(FedmarkerError, match=message):
        simulate(tmp_path, validation(combat, tmp_path), change(table))


def test_the_steward_sees_what_it_is_and_the_policy_covers_it(combat, table, tmp_path):
    rows = table.assign(sex=table.sex.replace("M", "male"))
    plan, _ = federate(tmp_path, validation(combat, tmp_path), rows)
    offered = plan.model_dump_json()
    assert ".fedmarker" not in offered and tmp_path.name not in offered
    assert Plan.model_validate_json(offered).hash == plan.hash
    home = SiteHome(tmp_path / "sites" / "c")
    own = home.table().read()
    snapshot = Snapshot.of(plan, own)
    notice = write_notice(home, Terms(plan=plan, peers={}), own, snapshot)
    assert hashlib.sha256((tmp_path / "m.fedmarker").read_bytes()).hexdigest() in notice
    assert "trained in the study test at a, b" in notice and "x0, x1, x2, x3, x4, sex" in notice
    assert "does not know 1 of this site's values of sex" in notice
    for column in ("x3", "sex", "scanner"):
        with pytest.raises(LocalError, match=column):
            Policy(forbidden_columns=(column,)).check(plan, "c", own.columns)
        write_study(tmp_path, {}, rows.assign(**{column: 0}))
        assert Snapshot.of(plan, home.table().read()).patients != snapshot.patients


def test_a_site_evaluates_only_the_approved_model(combat, table, tmp_path):
    plan, rounds = federate(tmp_path, validation(combat, tmp_path), table)
    (own,) = open_saved(plan, "old").predictors
    view, last = own.view, own.view.steps[-1]
    others = [
        view.with_steps(*view.steps[:-1], last.model_copy(update={"weights": last.weights * 2})),
        view.model_copy(update={"layout": view.layout.model_copy(update={"batch": "sex"})}),
        view.model_copy(update={"feeds": (Feed(names=("x",), whole=view),)}),
        view.model_copy(update={"outcome": "y"}),
    ]
    tasks = [Evaluate(views=(other,), shares=(own.shares,)) for other in others]
    for task in (*tasks, Evaluate(views=(view,), shares=((0.9, 0.1),))):
        with pytest.raises(SiteRefusedError, match="outside_plan"):
            rounds([Call(task, ("c",))])
    (answers,) = rounds([Call(Evaluate(views=(view,), shares=(own.shares,)), ("c",))])
    assert answers["c"].n == 60


def test_a_plan_cannot_hide_what_its_model_reads(combat, table, tmp_path):
    plan, _ = federate(tmp_path, validation(combat, tmp_path), table)
    (own,), model = open_saved(plan, "old").predictors, plan.saved()["old"]
    hidden = model.reads[0].model_copy(update={"scanner": None})
    assert model.is_itself(own.view, own.shares, plan.outcomes)
    lying = model.model_copy(update={"reads": (hidden,)})
    assert not lying.is_itself(own.view, own.shares, plan.outcomes)
    with pytest.raises(ValueError, match="only a study file may name a model file"):
        Plan.model_validate_json(json.dumps(validation(combat, tmp_path)))


def test_a_file_that_changed_since_the_offer_is_refused(combat, graded, table, tmp_path):
    plan, rounds = federate(tmp_path, validation(combat, tmp_path), table)
    validation(graded, tmp_path)
    with pytest.raises(FedmarkerError, match="has changed"):
        run_study(plan, rounds)


OLD = {"file": "m.fedmarker"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcome": {"name": "cancer", "column": "y"}}, "predicts y, grade. Give"),
        ({"outcome": {"name": "grade", "column": "y"}}, "predicts 3 classes .* has 2"),
        ({"outcome": GRADE | {"classes": ["high", "mid", "low"]}}, "order .* low, mid, high"),
        ({"sites": {"train": ["a"], "validate": ["c"]}}, "not trained again"),
        ({"sites": {}}, "not trained again"),
        ({"validation": {"folds": 3}}, "drop `validation`"),
        ({"columns": {"x0": {"bounds": [0, 1]}}}, "drop `columns`"),
        ({"models": {"old": OLD, "new": SEX}}, "not both"),
        ({"models": {"new": SEX}}, "name the sites that train"),
        ({"models": {"old": OLD | {"harmonize": "none"}}}, "unknown key 'harmonize'"),
        ({"models": {"old": OLD | {"outcomes": ["z"]}}}, "unknown outcome 'z'"),
        ({"models": {"old": {"file": "gone.fedmarker"}}}, "gone.fedmarker cannot be read"),
        ({"models": {"old": {"file": "study.yaml"}}}, "not a fedmarker model"),
    ],
)
def test_a_wrong_plan_is_told_the_fix(change, message, graded, tmp_path):
    plan = validation(graded, tmp_path, outcome="y") | change
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(plan))
    with pytest.raises(FedmarkerError, match=message):
        read_options(tmp_path / "study.yaml", Plan)


def test_the_input_file_is_neither_moved_nor_written_again(combat, table, tmp_path):
    plan = validation(combat, tmp_path, models={"m": {"file": "run/models/m.fedmarker"}})
    (tmp_path / "run" / "models").mkdir(parents=True)
    file = (tmp_path / "m.fedmarker").rename(tmp_path / "run" / "models" / "m.fedmarker")
    with pytest.raises(FedmarkerError, match="another folder as --out"):
        simulate(tmp_path, plan, table, out=tmp_path / "run")
    simulate(tmp_path, plan, table)
    assert file.read_bytes() == encode(combat.models["m"])
    assert list(tmp_path.rglob("*.fedmarker")) == [file]
    written = json.loads((tmp_path / "out" / "results.json").read_text())["models"]["m"]
    assert written["origin"]["study"] == "test" and written["cv"] is None


def test_over_flower(combat, table, tmp_path):
    results = simulate(tmp_path, validation(combat, tmp_path), table, engine="flower")
    assert results.models["old"].external == combat.results.models["m"].external
