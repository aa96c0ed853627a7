"""Stops at chosen rounds, with nodes in this process. tests/deployment kills real ones."""

import pytest

from fedmarker.federation.envelope import Reply, Request
from fedmarker.federation.wire import decode, encode
from fedmarker_client import audit
from fedmarker_client.home import SiteHome
from fedmarker_client.node import Node
from fedmarker_client.open_run import OpenRun
from fedmarker_server.conduct import conduct_study
from tests.support import Recorder, cohort, federate, plan_for, run

PLAN = plan_for({"harmonize": "combat", "select": [{"mrmr": 5}, "lasso"]}, train="ab", validate="c")


class Stopping(Recorder):
    """The sites answer, and the coordinator stops before it hears them."""

    def exchange(self, requests):
        replies = super().exchange(requests)
        if len(self.rounds) == 9:
            raise KeyboardInterrupt
        return replies


def test_a_study_stopped_again_and_again_ends_the_same(tmp_path, monkeypatch):
    plan, _ = federate(tmp_path, PLAN, cohort(0))
    homes = {site: tmp_path / "sites" / site for site in "abc"}
    expected, computed, answer = run(PLAN, cohort(0)).results, [], OpenRun.answer

    def counted(self, request, context):
        computed.append((self._data.name, request.round))
        return answer(self, request, context)

    monkeypatch.setattr(OpenRun, "answer", counted)
    results = None
    while results is None:
        try:
            results = conduct_study(plan, Stopping(homes), tmp_path / "out", deadline_s=0)
        except KeyboardInterrupt:
            continue
    assert results == expected
    assert len(computed) == len(set(computed))
    events = [entry["event"] for entry in audit.entries(SiteHome(homes["a"]))]
    assert events.count("resent") >= 3


@pytest.mark.parametrize("back", [0, 1])
def test_a_round_is_never_answered_twice_with_other_content(tmp_path, back):
    plan, _ = federate(tmp_path, PLAN, cohort(0))
    transport = Stopping({site: tmp_path / "sites" / site for site in "abc"})
    with pytest.raises(KeyboardInterrupt):
        conduct_study(plan, transport, tmp_path / "out", deadline_s=0)
    last = decode(transport.rounds[-1][0]["a"], Request)
    other = last.model_copy(update={"tasks": last.tasks[:1], "round": last.round - back})
    reply = Node(tmp_path / "sites" / "a").handle(encode(other))
    assert decode(reply, Reply).refusal == "stale_round"
