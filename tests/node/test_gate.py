import hashlib
import json

import pytest

from fedmarker.evaluation.performance import Evaluate
from fedmarker.federation.lockstep import Call
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.federation.rounds import Rounds
from fedmarker.methods.filters.levels import CountByClass
from fedmarker.methods.impute import SumValues
from fedmarker.methods.view import Layout, Split, TableColumns, View
from fedmarker.study.pipeline import run_study
from tests.support import cohort, federate, plan_for

VIEW = View(model="m", outcome="y", layout=Layout(inputs=TableColumns(numbers=("x0",))))


@pytest.fixture
def rounds(tmp_path):
    plan, transport = federate(tmp_path, plan_for(train="ab", validate="c"), cohort(0))
    return Rounds(transport, plan.hash, run="0" * 32)


def refusal(rounds, task, sites="ab"):
    with pytest.raises(SiteRefusedError) as error:
        rounds([Call(task, tuple(sites))])
    return error.value.codes[sites[0]]


def changed(**fields):
    return VIEW.model_copy(update=fields)


def test_every_reply_is_in_the_audit_log(tmp_path):
    plan, transport = federate(tmp_path, plan_for(), cohort(0))
    run_study(plan, Rounds(transport, plan.hash, run="0" * 32))
    lines = (tmp_path / "sites" / "a" / "audit.jsonl").read_text().splitlines()
    sent = [hashlib.sha256(replies["a"]).hexdigest() for _, replies in transport.rounds]
    assert [json.loads(line)["sha256"] for line in lines[1:]] == sent


def test_an_unapproved_plan_is_refused(rounds):
    rounds.plan_hash = "f" * 64
    assert refusal(rounds, SumValues(view=VIEW)) == "not_approved"


@pytest.mark.parametrize(
    "task",
    [
        CountByClass(view=VIEW),
        SumValues(view=changed(model="other")),
        SumValues(view=changed(split=Split(site="b"))),
        SumValues(view=changed(layout=Layout(inputs=TableColumns(numbers=("fold",))))),
        Evaluate(views=(changed(split=Split(fold=0)),), shares=((0.5, 0.5),)),
    ],
)
def test_a_task_outside_the_plan_is_refused(rounds, task):
    assert refusal(rounds, task) == "outside_plan"


def test_a_validation_site_gives_no_fitting_sums(rounds):
    assert refusal(rounds, SumValues(view=VIEW), "c") == "outside_plan"


def test_the_allowance_runs_out(rounds):
    rounds([Call(SumValues(view=VIEW), ("a", "b"))] * 12)
    assert refusal(rounds, SumValues(view=VIEW)) == "allowance_spent"


def test_a_failing_task_leaves_as_a_code(rounds, tmp_path, monkeypatch):
    def fail(self, frame):
        raise ValueError("patient a-0001")

    monkeypatch.setattr(SumValues, "over", fail)
    assert refusal(rounds, SumValues(view=VIEW)) == "internal_error"
    assert b"a-0001" not in rounds.transport.rounds[-1][1]["a"]
    assert "a-0001" in (tmp_path / "sites" / "a" / "site.log").read_text()
