"""All assessments together: what their releases add up to, and what a run leaves behind."""

import json

import numpy as np
import pytest

from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.federation.journal import Journal
from fedmarker.federation.rounds import Rounds
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_client.approvals import Approvals
from fedmarker_client.home import SiteHome
from fedmarker_client.policy import Policy
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from tests.support import cohort, federate, plan_for, run

QUICK = {"classifier": {"logistic": {"C": 1.0}}}


def patients(site="d", outcomes=None):
    table, rng = cohort(0, (30, 30, 12, 12), features=3), np.random.default_rng(0)
    size = len(table)
    table = table.assign(t=rng.exponential(20, size), e=rng.integers(0, 2, size), z=table["y"])
    table = table.assign(sex=rng.choice(["f", "m"], size), y=table["y"].astype(float))
    if outcomes is not None:
        table.loc[table["site"] == site, "y"] = outcomes + [np.nan] * (12 - len(outcomes))
    return table


def whole_plan(**more):
    more = {"validation": {"folds": 2}} | more
    assessed = {"survival": {"time": "t", "event": "e"}, "evaluation": {"subgroups": ["sex"]}}
    plan = plan_for(QUICK, validate="d", **assessed, **more)
    plan["models"]["n"] = {"inputs": {"columns": ["x0", "x1"]}, "harmonize": "combat", **QUICK}
    return plan


@pytest.mark.parametrize("outcomes", [[], [1], [0] * 12, [1, 1] + [0] * 10])
@pytest.mark.parametrize("min_cell", [1, 3])
def test_an_odd_validation_site_loses_no_run(outcomes, min_cell):
    results = run(whole_plan(min_cell=min_cell), patients("d", outcomes)).results
    json.dumps(results.model_dump(), allow_nan=False)
    assert results.models["m"].external.n == len(outcomes)
    assert results.baseline.columns[0].sites["a"].classes["positive"].n == 15


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_score_that_is_not_a_number_is_blamed_on_its_site():
    table = patients()
    table.loc[table["site"] == "d", "x0"] *= 1e200
    with pytest.raises(FedmarkerError, match=r"Site d stopped \(non_finite\)"):
        run(whole_plan(), table)


def test_other_sites_class_means_do_not_single_out_a_lone_positive():
    table = patients("c", [1] + [0] * 11)
    baseline = run(plan_for(QUICK, validate="d", validation="none"), table).results.baseline
    for column in baseline.columns:
        assert not any(any(column.sites[site].classes.values()) for site in "abc")
        assert all(column.sites["d"].classes.values())
        assert column.groups["all"].overall.mean == pytest.approx(table[column.name].mean())
    assert "not described by class" in baseline.notes[0]


def test_other_sites_means_do_not_single_out_a_lone_labelled_patient():
    plan = plan_for(QUICK, validate="d", validation="none")
    plan["outcomes"] = [plan.pop("outcome"), {"column": "z", "positive": 1}]
    baseline = run(plan, patients("c", [1])).results.baseline
    assert baseline.columns[0].groups["train"].overall is None
    assert baseline.columns[0].groups["all"].overall.n == 12


def test_a_site_that_trains_only_private_models_gives_no_exact_subgroups():
    model = {"inputs": {"columns": ["x0"]}, "privacy": {"epsilon": 8}}
    more = {"columns": {"x0": {"bounds": [-5, 5]}}, "evaluation": {"subgroups": ["sex"]}}
    plan = Plan.model_validate(plan_for(model, validate="d", **more))
    Policy(forbid_non_private=True).check(plan, "d", ["x0", "sex"])
    with pytest.raises(LocalError, match="subgroups"):
        Policy(forbid_non_private=True).check(plan, "a", ["x0", "sex"])


def interrupt(plan, transport, folder, run_id):
    """Stops once the sites have answered the first round of assessments."""

    def stop(_):
        if any(task.kind == "count_survival" for task in transport.tasks("d")):
            raise InterruptedError

    transport.rounds.clear()
    with pytest.raises(InterruptedError):
        run_study(plan, Rounds(transport, plan.hash, run_id, Journal(folder), stop))


def leftovers(folder):
    return {path.name for path in folder.glob("sites/*/scratch/*")}


def test_restarted_sites_resume_the_assessments_and_keep_no_scores(tmp_path):
    plan, transport = federate(tmp_path, whole_plan(), patients())
    expected = run_study(plan, Rounds(transport, plan.hash, "0" * 32)).results
    interrupt(plan, transport, tmp_path / "journal", "1" * 32)
    assert leftovers(tmp_path) == {"1" * 32}
    anew = EmbeddedTransport({site: tmp_path / "sites" / site for site in "abcd"})
    resumed = run_study(plan, Rounds(anew, plan.hash, "1" * 32, Journal(tmp_path / "journal")))
    assert resumed.results == expected
    assert not leftovers(tmp_path)


def test_a_restart_or_a_withdrawal_deletes_an_unfinished_runs_scores(tmp_path):
    plan, transport = federate(tmp_path, whole_plan(), patients())
    interrupt(plan, transport, tmp_path / "first", "1" * 32)
    interrupt(plan, transport, tmp_path / "second", "2" * 32)
    assert leftovers(tmp_path) == {"2" * 32}
    with pytest.raises(FedmarkerError, match="--restart"):
        run_study(plan, Rounds(transport, plan.hash, "1" * 32, Journal(tmp_path / "first")))
    for site in "abcd":
        Approvals(SiteHome(tmp_path / "sites" / site)).withdraw(plan.hash)
    assert not leftovers(tmp_path)
