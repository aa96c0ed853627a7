"""What a released version stored still opens, whole. The samples are never written again.

They are from a study of `scan_cohort`'s synthetic patients; the audit key guards nothing else.
"""

import json
import shutil
from pathlib import Path

import pytest

from fedmarker.errors import LocalError
from fedmarker.federation.wire import digest
from fedmarker.study.model_file import ModelFile
from fedmarker.study.results import Results
from fedmarker.tables.source import TableSource
from fedmarker_client import audit
from fedmarker_client.approvals import Approvals
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_client.offers import check_current
from fedmarker_client.snapshot import Snapshot
from tests.networks.scans import scan_cohort
from tests.support import score_tables

SAMPLES = Path(__file__).with_name("samples")
SCORES = json.loads((SAMPLES / "scores.json").read_text())


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    table = scan_cohort(tmp_path_factory.mktemp("scans"), sizes=(40, 40, 20))
    return table.assign(grade=["low", "high", "high"] * 33 + ["low"])


@pytest.fixture
def site(tmp_path):
    return SiteHome(shutil.copytree(SAMPLES / "site", tmp_path / "site"))


def score(name, table, site):
    table.to_csv(path := site.path / "patients.csv", index=False)
    model = ModelFile.read(SAMPLES / f"models/{name}.fedmarker")
    scored = score_tables(model, path, site=None, homes=[site.path], cache=site.path / "cache")
    return [scores[0] for _, scores in scored]


@pytest.mark.parametrize("name", ["radiomics", "clinical", "private"])
def test_a_model_gives_the_scores_that_it_gave(name, patients, site):
    assert score(name, patients, site)[::9] == pytest.approx(SCORES[name], rel=1e-6)


def test_a_sites_kept_combat_parameters_are_found(patients, site):
    expected = SCORES["one patient of c"]
    assert score("radiomics", patients[85:86], site) == pytest.approx(expected, rel=1e-6)


def test_an_approval_opens_and_names_the_same_patients(patients, site):
    (plan_hash,) = Approvals(site).approved_hashes()
    approval = Approvals(site).approval(plan_hash)
    patients.to_csv(path := site.path / "patients.csv", index=False)
    table = TableSource(path=path, site="c").read()
    assert digest(Snapshot.of(approval.plan, table)) == approval.cohort


def test_the_audit_log_verifies_and_goes_on(site):
    lines = len(site.audit_log.read_text().splitlines())
    audit.record(site, event="withdrawn")
    assert len(list(audit.entries(site))) == lines + 1 > 2


def test_the_ledger_keeps_its_charge(site):
    (charge,) = Ledger(site).charges()
    assert charge.model_dump(mode="json") == json.loads(site.ledger.read_text())["charges"][0]


def test_results_open():
    written = json.loads((SAMPLES / "results.json").read_text())
    external = Results.model_validate(written).models["clinical"].external
    assert external.auc == written["models"]["clinical"]["external"]["auc"]


def test_an_approval_of_fewer_releases_is_asked_for_again(site):
    (plan_hash,) = Approvals(site).approved_hashes()
    with pytest.raises(LocalError, match="fedmarker site approve"):
        check_current(Approvals(site).approval(plan_hash), table=None)
