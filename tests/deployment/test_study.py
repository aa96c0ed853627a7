"""Whole studies, from the documented commands."""

import json
import random
import time

import psutil
import pytest

from fedmarker_simulation.run import simulate_study
from tests.deployment.calls import coordinator
from tests.deployment.federation import HOST, Federation, until
from tests.support import cohort, plan_for, write_study

TABLE = cohort(0)
PLAN = plan_for({"harmonize": "combat", "select": [{"mrmr": 5}, "lasso"]})
VICTIMS = ("site", "superlink", "run", "service")


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    study, data = write_study(folder, PLAN, TABLE)
    simulate_study(study, data=data, out=folder / "out")
    results = json.loads((folder / "out" / "results.json").read_text())
    assert results["comparators"]["y"]["pooled"]
    results["comparators"]["y"]["pooled"] = {}  # only a simulation can pool its patients
    return results


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    """Three sites that have approved the plan and run it once."""
    with Federation(tmp_path_factory.mktemp("federation")) as federation:
        federation.set_up(TABLE).run(PLAN)
        federation.first_metrics = federation.metrics(), federation.metrics("a")
        yield federation
        for process in (*federation.agents.values(), federation.service):
            process.stop()


def rounds_done(federation, out):
    return len(list((federation.folder / out).glob(".unfinished/*/[0-9]*")))


def test_three_sites_give_the_embedded_results(federation, embedded):
    assert federation.results() == embedded


def test_both_sides_count_rounds_and_bytes(federation):
    centre, site = federation.first_metrics
    rounds = centre["fedmarker_coordinator_rounds_total"]
    assert rounds == centre["fedmarker_coordinator_round_seconds_count"] > 10
    assert site["fedmarker_site_rounds_total"] == site["fedmarker_site_round_seconds_count"]
    assert site["fedmarker_site_rounds_total"] > rounds  # offers too
    for here, there in (("sent", "received"), ("received", "sent")):
        own = site["fedmarker_site_bytes_total", there]
        assert centre["fedmarker_coordinator_bytes_total", here] > 2 * own > 0
    assert [centre["fedmarker_coordinator_site_up", name] for name in "abc"] == [1, 1, 1]
    assert site["fedmarker_site_connected"] == 1
    assert site["fedmarker_site_refusals_total", "not_approved"] >= 1


def test_everything_listens_on_loopback(federation):
    roots = [psutil.Process(p.popen.pid) for p in (federation.service, *federation.agents.values())]
    processes = [process for root in roots for process in (root, *root.children(recursive=True))]
    assert {s.laddr.ip for process in processes for s in process.net_connections()} == {HOST}


def test_a_folder_runs_one_start(federation):
    seconds = [federation.spawn("a", "start", "--metrics", "off")]
    seconds.append(federation.spawn(None, "start", "--bind", HOST, "--metrics", "off"))
    assert all("already" in process.finish(ok=False) for process in seconds)


def test_a_missing_site_is_named_and_the_run_resumes(federation, embedded):
    run = federation.start_run(PLAN, "missing", "--deadline", 0.1)
    until(lambda: rounds_done(federation, "missing") >= 3)
    federation.agents["b"].stop()
    until(lambda: (progress := federation.progress()) and progress.waiting == ("b",))
    done, status = rounds_done(federation, "missing"), coordinator(federation.home, "status")
    assert f"test: running, round {done + 1}, waiting for b" in status
    assert "a  online" in status and "b  enrolled, offline" in status
    assert federation.metrics()["fedmarker_coordinator_site_up", "b"] == 0
    said = run.finish(ok=False)
    assert "Site b is not connected" in said and "the same command resumes" in said
    assert not (federation.folder / "missing" / "results.json").exists()

    before = federation.metrics()["fedmarker_coordinator_rounds_total"]
    federation.start_site("b")
    federation.start_run(PLAN, "missing").finish()
    assert federation.results("missing") == embedded
    whole = federation.first_metrics[0]["fedmarker_coordinator_rounds_total"]
    assert federation.metrics()["fedmarker_coordinator_rounds_total"] - before == whole - done


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_lose_nothing(federation, embedded, kills):
    rng, out = random.Random(kills), f"kills-{kills}"
    whole = int(federation.first_metrics[0]["fedmarker_coordinator_rounds_total"])
    victims = rng.sample(VICTIMS * (kills // len(VICTIMS)), kills)
    # Rounds may repeat, so that some kills hit the recovery from the last one.
    moments = sorted(rng.choices(range(1, whole * 2 // 3), k=kills))
    run = federation.start_run(PLAN, out)
    for victim, moment in zip(victims, moments, strict=True):
        until(lambda: rounds_done(federation, out) >= moment or not run.alive)  # noqa: B023
        time.sleep(rng.uniform(0, 0.1))
        assert run.alive, run.output
        if victim == "superlink":
            federation.superlink().kill()
        else:
            site = federation.agents[rng.choice("abc")]
            process = {"site": site, "run": run, "service": federation.service}[victim]
            process.kill()
            process.start()
    run.finish()
    assert federation.results(out) == embedded
