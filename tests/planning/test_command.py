import json

import pytest
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_simulation.recipes.names import RecipeName, SetUp
from fedmarker_simulation.run import simulate_study
from tests.support import cohort, federate, fedmarker, plan_for, write_study


def study(*arguments):
    words = ["study", *map(str, arguments)]
    result = CliRunner().invoke(build_app(), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_new_plan_can_be_checked_and_is_never_overwritten(tmp_path):
    fedmarker("study", "new", "radiomics", cwd=tmp_path)
    path = tmp_path / "study.yaml"
    first = path.read_text().splitlines()[0]
    schema = tmp_path / first.removeprefix("# yaml-language-server: $schema=")
    assert json.loads(schema.read_text()) == json.loads(study("schema"))
    said = study("check", path, "--patients", 200, "--prevalence", 0.3)
    assert read_options(path, Plan).hash in said
    assert "200 patients in equal sites, 30% positive" in said
    assert "radiomics (fits: 6, columns: 851)" in said
    path.write_text("mine")
    with pytest.raises(FedmarkerError, match="is taken"):
        study("new", "liver-pd1", "--out", path)
    assert path.read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("set_up", SetUp)
@pytest.mark.parametrize("recipe", RecipeName)
def test_each_recipe_can_be_checked(tmp_path, recipe, set_up):
    study("new", recipe, "--set-up", set_up, "--out", tmp_path / "plan.yaml")
    assert "Rounds: typically" in study("check", tmp_path / "plan.yaml")


def test_tables_are_counted_and_no_scan_is_read(tmp_path):
    table = cohort(0).assign(image="absent.nii", mask="absent.nii")
    table.loc[0, "image"] = table.loc[1, "y"] = None
    plan = plan_for({"inputs": {"radiomics": "original", "columns": ["x*"]}})
    path, data = write_study(tmp_path, plan, table)
    said = study("check", path, "--data", data)
    assert "a: 1 left out for an empty file cell" in said
    assert "a, y: 29 negative, 29 positive, 1 unknown" in said
    assert "columns: 115" in said
    assert set(tmp_path.iterdir()) == {path, data}


def test_a_plan_of_saved_models_is_counted_exactly(tmp_path):
    path, data = write_study(tmp_path, plan_for(train="ab", validation="none"), cohort(0))
    simulate_study(path, data=data, out=tmp_path / "first")
    saved = plan_for(train="", validate="c", models={"m": {"file": "first/models/m.fedmarker"}})
    write_study(tmp_path, saved, cohort(0))
    rounds = simulate_study(path, data=data, out=tmp_path / "second").rounds
    for options in ([], ["--data", data]):
        assert f"typically about {rounds} (" in study("check", path, *options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(y=(table.index % 14 == 0) * 1), "too few positive patients"),
        (lambda table: table.drop(columns="y"), "'y'"),
        (lambda table: table[table.site != "c"], "unknown site 'c'"),
        (lambda table: table.assign(x0=table.x0.where(table.site != "b", "high")), "holds text"),
    ],
)
def test_it_finds_what_would_stop_a_run(tmp_path, change, message):
    path, data = write_study(tmp_path, plan_for(), change(cohort(0)))
    with pytest.raises(FedmarkerError, match=message):
        study("check", path, "--data", data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--auc", "1"], "between 0 and 1"),
        (["--prevalence", "nan"], "between 0 and 1"),
        (["--latency", "0"], "in seconds"),
        (["--patients", "2"], "one for each"),
        (["--patients", "20"], "assumed patients would stop"),
        (["--patients", "200", "--data", "."], "not both"),
    ],
)
def test_bad_options_are_named(tmp_path, options, message):
    with pytest.raises(FedmarkerError, match=message):
        study("check", write_study(tmp_path, plan_for(), cohort(0))[0], *options)


@pytest.mark.slow
@pytest.mark.parametrize("names", ["m", "mn"])
def test_the_cost_is_what_a_ledger_is_charged(tmp_path, names):
    private = {"inputs": {"columns": ["x0"]}, "privacy": {"epsilon": 8}}
    written = plan_for(models=dict.fromkeys(names, private), columns={"x0": {"bounds": [-5, 5]}})
    plan, _ = federate(tmp_path, written, cohort(0))
    ledger = Ledger(SiteHome(tmp_path / "sites" / "a"))
    said = study("check", tmp_path / "study.yaml")
    stated = float(said.partition("training site epsilon ")[2].split()[0])
    assert stated == pytest.approx(ledger.total(ledger.owed(plan)), abs=0.03)
    assert ("OVER" in said) == (stated > 10)
