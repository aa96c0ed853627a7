"""The estimates against real runs, through nodes, the wire format and the gate."""

import numpy as np
import pytest

from fedmarker.federation.rounds import Rounds
from fedmarker.planning.forecast import forecast, survey
from fedmarker.planning.made_up import made_up_tables
from fedmarker.planning.precision import interval_width
from fedmarker.planning.stand_in import stand_ins
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_simulation.sites import sources_of
from tests.networks.scans import network_plan, scan_cohort
from tests.support import cohort, federate, plan_for

ROUNDS_FACTOR, TRAFFIC_FACTOR, WIDTH_FACTOR = 1.5, 2, 1.25
TRAFFIC_SLACK = 5000
slow = pytest.mark.slow

LASSO = {"harmonize": "combat", "select": [{"mrmr": 10}, "lasso"]}
SEARCH = {
    "inputs": {"columns": ["x*"]},
    "select": [{"mrmr": [3, 6]}, {"fscr": 4}],
    "classifier": ["logistic", "naive_bayes"],
}
BOUNDS = {f"x{index}": {"bounds": [-6, 6]} for index in range(40)}
COLUMNS = {"inputs": {"columns": ["x*"]}}
STACK = {"m": COLUMNS, "on top": {"inputs": {"scores": ["m"], "columns": ["x1"]}}}
SURVIVAL = {"time": "days", "event": "died"}
JOINT = {"inputs": {"columns": ["x*"]}}


def case(name, plan, *marks):
    return pytest.param(plan, id=name, marks=marks)


def two(model=None, **more):
    return plan_for(model, **{"train": "ab", "validate": "c"} | more)


def sites_of(plan, folder):
    sources = sources_of(plan, folder / "patients.csv")
    return stand_ins(plan, {name: own.read() for name, own in sources.items()}, folder / "dry")


@pytest.mark.parametrize(
    "written",
    [
        case("lasso", two(LASSO)),
        case("search", two(models={"m": {"search": SEARCH}}, validation={"folds": 4})),
        case("private", two({"privacy": {"epsilon": 8}}, columns=BOUNDS, validation="none"), slow),
        case("lone", two(LASSO, train="a")),
        case("network", network_plan(validation={"folds": 2}), slow),
        case("stacked", two(models=STACK, survival=SURVIVAL), slow),
        case("sites left out", plan_for(validation="leave_one_site_out"), slow),
        case("forest", two({"classifier": "random_forest"}), slow),
        case("boosting", two({"classifier": "gradient_boosting"}), slow),
        case("svm", two({"classifier": "rbf_svm"}), slow),
        case("one left out", two(train="a", validation="leave_one_out"), slow),
        case("lone network", network_plan(train="a"), slow),
        case("stopping", network_plan({"early_stopping": True}), slow),
        case("new head", network_plan(model={"harmonize": "combat"}), slow),
        case("joint", network_plan(model=JOINT), slow),
        case("private network", network_plan(model={"privacy": {"epsilon": 8}}), slow),
    ],
)
def test_estimates_hold_in_a_real_run(tmp_path, written):
    is_network = "network" in written["models"]["m"]
    table = scan_cohort(tmp_path) if is_network else cohort(1, features=40)
    rng = np.random.default_rng(0)
    table["days"] = rng.exponential(100 + 100 * table.y).round() + 1
    table["died"] = (rng.random(len(table)) < 0.8).astype(int)
    plan, transport = federate(tmp_path, written, table)
    sites = sites_of(plan, tmp_path)
    expected = forecast(plan, sites, survey(plan, sites))
    rounds = run_study(plan, Rounds(transport, plan.hash, run="0" * 32)).results.rounds

    assert rounds <= expected.most_rounds
    assert 1 / ROUNDS_FACTOR <= expected.rounds / rounds <= ROUNDS_FACTOR
    usages = {"a": expected.training} | dict.fromkeys(plan.sites.validate_, expected.validating)
    for site, usage in usages.items():
        asked = (each for each in transport.rounds if site in each[0])
        measured = np.sum([[len(way[site]) for way in each] for each in asked], axis=0)
        for estimate, real in zip((usage.down, usage.up), measured, strict=True):
            near = 1 / TRAFFIC_FACTOR <= estimate / real <= TRAFFIC_FACTOR
            assert near or abs(estimate - real) < TRAFFIC_SLACK


def test_the_width_is_near_that_of_a_real_run(tmp_path):
    table = cohort(2, sizes=(150, 90, 120), signal=0.8)
    plan, transport = federate(tmp_path, two({"harmonize": "combat"}), table)
    model = run_study(plan, Rounds(transport, plan.hash, run="0" * 32)).results.models["m"]
    sites = sites_of(plan, tmp_path)
    for found, names in ((model.cv, "ab"), (model.external, "c")):
        ratio = interval_width(map(sites.get, names), "y", found.auc) / np.ptp(found.auc_ci)
        assert 1 / WIDTH_FACTOR <= ratio <= WIDTH_FACTOR


@pytest.mark.parametrize(("patients", "prevalence"), [(200, 0.5), (600, 0.2)])
def test_the_width_is_near_hanley_and_mcneils(tmp_path, patients, prevalence):
    plan, auc = Plan.model_validate(two()), 0.75
    sites = stand_ins(plan, made_up_tables(plan, 3 * patients, prevalence, tmp_path), tmp_path)
    high, low = patients * prevalence, patients * (1 - prevalence)
    assert sites["c"].labels["y"].sum() == high
    pairs = (high - 1) * (auc / (2 - auc) - auc**2) + (low - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    width = 2 * 1.96 * np.sqrt((auc * (1 - auc) + pairs) / (high * low))
    assert interval_width([sites["c"]], "y", auc) == pytest.approx(width, rel=0.15)
