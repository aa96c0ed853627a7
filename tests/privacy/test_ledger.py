"""Epsilon, from the steward's notice to the ledger, with hospitals in this process."""

import json

import numpy as np
import pytest
from opacus.accountants import PRVAccountant, RDPAccountant
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import decode, encode
from fedmarker.methods.adaptation import ReleaseEffects
from fedmarker.methods.impute import SumValues
from fedmarker.methods.noised import NoisedSum
from fedmarker.methods.perceptron import NoisedGradient, Perceptron
from fedmarker.methods.view import Split
from fedmarker.privacy.accounting import calibrate, epsilon_of
from fedmarker.privacy.settings import Mechanism
from fedmarker.study.model_file import ModelFile
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_client.ledger import Ledger
from fedmarker_client.node import Node
from fedmarker_client.policy import Policy
from fedmarker_server.conduct import await_approvals
from tests.node.test_approval import Hospitals
from tests.privacy.support import private_plan
from tests.support import Recorder, plan_for

SHORT = {"classifier": {"logistic": {"max_iter": 4}}}
pytestmark = pytest.mark.filterwarnings("ignore:divide by zero", "ignore:Optimal order")


@pytest.fixture
def hospitals(tmp_path):
    return Hospitals(tmp_path)


def plan(model=SHORT, **more):
    return Plan.model_validate(private_plan(model, **more))


def set_policy(home, **policy):
    home.write_settings(home.settings().model_copy(update={"policy": Policy(**policy)}))


def send(hospitals, offered, tasks, *, round, run="1" * 32):
    request = Request(plan_hash=offered.hash, run=run, round=round, tasks=tuple(tasks))
    return decode(Node(hospitals.homes["a"].path).handle(encode(request)), Reply).refusal


class Interrupted(Recorder):
    def exchange(self, requests):
        replies = super().exchange(requests)
        if len(self.rounds) == 9:
            raise KeyboardInterrupt  # the sites have answered, and the coordinator never hears
        return replies


@pytest.fixture
def answered(monkeypatch):
    """Each noised sum that site a computed: the SD that it drew, in bounds, and its sampling."""
    steps, run = [], NoisedSum.run

    def watched(task, site):
        total, variances = run(task, site)
        sampled = isinstance(task, NoisedGradient)
        rate = site.plan.models[task.model].privacy.sampling_rate if sampled else 1.0
        if site.name == "a":
            steps.append((round(variances.sum() ** 0.5 * rate / task.bound, 9), rate))
        return total, variances

    monkeypatch.setattr(NoisedSum, "run", watched)
    return steps


def opacus_epsilon(steps):
    accountant = PRVAccountant()
    for noise, rate in sorted(steps):
        accountant.step(noise_multiplier=noise, sample_rate=rate)
    return accountant.get_epsilon(1e-5)


def test_epsilon_is_opacus_s_over_rounds_folds_a_restart_and_a_second_study(hospitals, answered):
    first, ledger = plan(SHORT | {"harmonize": "combat"}), Ledger(hospitals.homes["a"])
    paths = {site: home.path for site, home in hospitals.homes.items()}
    hospitals.agree(first)
    hospitals.transport = Interrupted(paths)
    with pytest.raises(KeyboardInterrupt):
        hospitals.run(first)
    assert 0 < len(answered) < 6 * 7
    hospitals.transport = Recorder(paths)
    hospitals.run(first)
    assert len(answered) == 6 * 7
    assert len(ledger.charges()) == 1
    assert 2.98 < opacus_epsilon(answered) <= 3 + 1e-6
    assert ledger.total() == pytest.approx(opacus_epsilon(answered))

    outcomes = [{"column": "y", "positive": 1}, {"column": "fold", "at_least": 3}]
    mlp = {"classifier": {"mlp": {"max_iter": 5}}}
    second = private_plan(mlp, epsilon=2, privacy={"sampling_rate": 0.5}, validation="holdout")
    del second["outcome"]
    second, before = Plan.model_validate(second | {"outcomes": outcomes}), len(answered)
    hospitals.agree(second)
    hospitals.run(second)
    assert 1.98 < opacus_epsilon(answered[before:]) <= 2 + 1e-6
    assert 3 < ledger.total() == pytest.approx(opacus_epsilon(answered))


def test_a_lone_site_is_charged_and_noised_too(hospitals, answered):
    offered = plan(train="a", validate="b")
    hospitals.agree(offered, "ab")
    hospitals.run(offered)
    assert opacus_epsilon(answered) == pytest.approx(Ledger(hospitals.homes["a"]).total())
    assert not Ledger(hospitals.homes["b"]).charges()
    run = Ledger(hospitals.homes["a"]).charges()[0].run
    again = hospitals.transport.tasks("a")[-1:]
    assert send(hospitals, offered, again, round=99, run=run) == "allowance_spent"


def test_a_spent_budget_refuses_at_the_offer_and_at_the_charge(hospitals):
    offered, waiting = plan(epsilon=8), "2" * 32
    hospitals.agree(offered)
    await_approvals(offered, hospitals.transport, waiting, deadline_s=0)
    hospitals.run(offered)
    assert hospitals.refusals(offered) == dict.fromkeys("abc", "over_budget")
    with pytest.raises(SiteRefusedError, match="budget_spent"):
        run_study(offered, Rounds(hospitals.transport, offered.hash, waiting))
    assert len(Ledger(hospitals.homes["a"]).charges()) == 1

    for home in hospitals.homes.values():
        set_policy(home, epsilon_budget=13)
    hospitals.run(offered)
    assert len(Ledger(hospitals.homes["a"]).charges()) == 2


def test_no_request_gets_more_than_was_paid_for(hospitals):
    offered = plan(SHORT | {"harmonize": "combat"})
    hospitals.agree(offered)
    hospitals.run(offered)
    tasks = {type(task): task for task in hospitals.transport.tasks("a")}
    paid = Ledger(hospitals.homes["a"]).charges()[0].run
    for task in (task for task in tasks.values() if isinstance(task, NoisedSum)):
        assert send(hospitals, offered, [task], round=99, run=paid) == "allowance_spent"
    gradient = tasks[NoisedGradient]
    for exact in (SumValues, ReleaseEffects):
        final = gradient.view.model_copy(update={"split": Split()})
        assert send(hospitals, offered, [exact(view=final)], round=1) == "outside_plan"

    broken = gradient.model_copy(update={"network": Perceptron(weights=np.zeros(2))})
    assert send(hospitals, offered, [broken], round=1) == "internal_error"
    assert send(hospitals, offered, [gradient], round=2) == "run_ended"


@pytest.mark.parametrize("content", [None, b"{", b'{"format": 2, "charges": []}'])
def test_a_lost_ledger_is_not_an_empty_one(hospitals, content):
    hospitals.agree(plan())
    hospitals.run(plan())
    ledger = hospitals.homes["b"].ledger
    ledger.write_bytes(content) if content else ledger.unlink()
    assert hospitals.refusals(plan()) == {"b": "ledger_damaged"}


def test_a_policy_can_forbid_training_without_privacy(hospitals):
    for site in "ac":
        set_policy(hospitals.homes[site], forbid_non_private=True)
    plain = Plan.model_validate(plan_for(train="ab", validate="c"))
    assert hospitals.refusals(plain) == {"a": "policy_non_private"}
    with pytest.raises(FedmarkerError, match="awaits"):
        hospitals.run(plan())


def test_steward_and_reader_are_told_epsilon_and_what_is_outside_it(hospitals):
    written = private_plan(SHORT)
    written["models"] |= {"twin": written["models"]["m"], "open": {"inputs": {"columns": ["x1"]}}}
    offered = Plan.model_validate(written)
    notice = hospitals.agree(offered)[0]
    hospitals.run(offered)
    total, out = Ledger(hospitals.homes["a"]).total(), hospitals.folder / "out"
    assert 3 < total < 6
    for words in (f"plan costs epsilon {total:.2f}", "10.00 of its budget", "privacy: open."):
        assert words in notice
    audit = CliRunner().invoke(build_app(), ["site", "audit", "--dir", str(hospitals.folder / "a")])
    assert f"spent epsilon {total:.2f}" in audit.output

    models = json.loads((out / "results.json").read_text())["models"]
    stated = models["m"]["privacy"]
    assert (stated["epsilon"], stated["delta"], stated["fits"]) == (3, 1e-5, 6)
    assert models["open"]["privacy"] is None
    assert ModelFile.read(out / "models" / "m.fedmarker").card.privacy.model_dump() == stated
    assert "without privacy: open." in (out / "report.html").read_text()


@pytest.mark.parametrize(("epsilon", "delta"), [(0.1, 1e-12), (1, 0.01), (5000, 1e-5)])
def test_calibration_holds_at_the_extremes(epsilon, delta):
    noise = calibrate(lambda noise: [Mechanism(noise, 1.0, 50)], epsilon, delta)
    assert 0.98 * epsilon < epsilon_of([Mechanism(noise, 1.0, 50)], delta) <= epsilon


def test_rdp_stands_in_where_prv_cannot_be_computed():
    accountant = RDPAccountant()
    accountant.history = [(20.0, 0.01, 10**8)]
    assert epsilon_of([Mechanism(20.0, 0.01, 10**8)], 1e-5) == accountant.get_epsilon(1e-5)
