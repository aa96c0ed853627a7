"""A site's steward, policy and pinned keys, with nodes in this process."""

import pytest
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.federation.refusals import SiteRefusedError
from fedmarker.study.plan import Plan
from fedmarker_client.home import SiteHome
from fedmarker_client.policy import Policy
from fedmarker_client.setup import set_up_site
from fedmarker_server.conduct import conduct_study
from tests.support import Recorder, cohort, plan_for

TABLE = cohort(0).assign(stage=lambda t: (t.x0 > 0).map({True: "Late", False: "Early"}))


class Hospitals:
    def __init__(self, folder):
        self.folder = folder
        self.homes = {site: SiteHome(folder / site) for site in "abc"}
        self.write(TABLE)
        for site, home in self.homes.items():
            set_up_site(home, name=site, table=folder / "patients.csv")
        self.transport = Recorder({site: home.path for site, home in self.homes.items()})

    def write(self, table):
        table.to_csv(self.folder / "patients.csv", index=False)

    def run(self, plan):
        return conduct_study(plan, self.transport, self.folder / "out", deadline_s=0)

    def steward(self, site, *arguments, answer=None):
        arguments = ["site", "approve", *arguments, "--dir", str(self.folder / site)]
        return CliRunner().invoke(build_app(), arguments, input=answer)

    def agree(self, plan, sites="abc"):
        with pytest.raises(FedmarkerError, match=f"awaits .* at: {', '.join(sites)}\\."):
            self.run(plan)
        return [self.steward(site, answer="y\n").output for site in sites]

    def refusals(self, plan):
        with pytest.raises(SiteRefusedError) as error:
            self.run(plan)
        return error.value.codes


@pytest.fixture
def hospitals(tmp_path):
    return Hospitals(tmp_path)


def plan(model=None, **more):
    return Plan.model_validate(plan_for(model, **more))


def test_the_steward_reads_what_will_leave(hospitals):
    offered = plan({"inputs": {"columns": ["x1", "st*"]}, "harmonize": "combat"}, train="ab")
    notice, _ = hospitals.agree(offered, "ab")
    for words in (
        offered.hash,
        "60 patients",
        "values of stage will leave: early, late",
        "own ComBat shift and scale",
        "the other one can work out",
        "b (new)",
        "not a formal guarantee",
    ):
        assert words in notice
    assert hospitals.run(offered).masked


def test_saying_no_or_withdrawing_approves_nothing(hospitals):
    hospitals.agree(plan())
    assert hospitals.steward("a", plan().hash[:12], "--withdraw").exit_code == 0
    with pytest.raises(FedmarkerError, match=r"at: a\."):
        hospitals.run(plan())
    assert hospitals.steward("a", answer="n\n").exit_code == 1
    assert "Name the plan" in str(hospitals.steward("a", "--yes").exception)
    hospitals.agree(plan(), "a")


def test_a_changed_plan_needs_a_new_approval(hospitals):
    hospitals.agree(plan())
    hospitals.run(plan())
    assert "b (pinned)" in hospitals.agree(plan(seed=1))[0]


@pytest.mark.parametrize(("changed", "warned"), [(1, True), (2, True), (3, False)])
def test_a_changed_cohort_needs_a_new_approval(hospitals, changed, warned):
    hospitals.agree(plan())
    hospitals.run(plan())
    hospitals.write(TABLE.assign(x0=TABLE.x0.mask(TABLE.index < changed, 0), unused=1))
    (notice,) = hospitals.agree(plan(), "a")
    assert (f"only {changed} patient" in notice) == warned
    hospitals.run(plan())


def test_an_approval_covers_few_runs(hospitals):
    hospitals.agree(plan())
    for _ in range(Policy().runs_per_approval):
        hospitals.run(plan())
    assert set(hospitals.refusals(plan()).values()) == {"runs_spent"}


@pytest.mark.parametrize(
    ("policy", "options", "code"),
    [
        ({}, {"min_cell": 2}, "policy_min_cell"),
        ({"min_cell": 5}, {}, "policy_min_cell"),
        ({}, {"masking": False}, "policy_masking"),
        ({"forbidden_columns": ["X3*"]}, {}, "policy_column"),
    ],
)
def test_no_plan_loosens_the_policy(hospitals, policy, options, code):
    home = hospitals.homes["a"]
    home.write_settings(home.settings().model_copy(update={"policy": Policy(**policy)}))
    assert hospitals.refusals(plan(**options))["a"] == code


def test_a_swapped_peer_key_is_refused_until_the_steward_names_it(hospitals):
    hospitals.agree(plan())
    (hospitals.homes["c"].keys / "mask.key").unlink()
    assert hospitals.refusals(plan()) == dict.fromkeys("abc", "peer_key_changed")
    refused = hospitals.steward("a", answer="y\n")
    assert "c (CHANGED)" in refused.output
    assert "--replace-key" in str(refused.exception)
    for site in "abc":
        assert hospitals.steward(site, "--replace-key", "c", answer="y\n").exit_code == 0
    hospitals.run(plan())
