"""The samples in each version's folder, and files of formats that are still to come."""

import hmac
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fedmarker.study.pipeline  # noqa: F401  (defines every kind of step that a study can fit)
from fedmarker.errors import FedmarkerError
from fedmarker.methods.catalog import CLASSIFIERS
from fedmarker.methods.view import Step
from fedmarker.study.model_file import ModelFile
from fedmarker.study.results import Results
from fedmarker_client import audit
from fedmarker_client.home import SiteHome
from fedmarker_client.ledger import Ledger
from fedmarker_server.report.outline import outline
from tests.support import score_tables

HERE = Path(__file__).parent
VERSIONS = sorted(HERE.glob("[0-9]*"))
MODELS = sorted(HERE.glob("[0-9]*/models/*.fedmarker"))
NEVER_SAVED = {"constant", "deposited", "three_levels"}
"""Steps that only tasks and folds' fits hold."""
NEWER = r"newer fedmarker, in format 2\. .* reads up to format 1\. Upgrade"


def kinds(family):
    ours = "kind" in vars(family) and family.__module__.startswith("fedmarker")
    own = {family.kind} if ours else set()
    return own.union(*map(kinds, family.__subclasses__()))


def holds(read, written):
    """Whether all that was written is in what was read, which may have more keys."""
    if isinstance(written, dict):
        return all(key in read and holds(read[key], value) for key, value in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds, read, written))
    return read == written


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def site(request, tmp_path):
    return SiteHome(shutil.copytree(request.param / "site", tmp_path / "site"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_model_gives_the_scores_that_it_gave(path, tmp_path):
    patients, expected = path.parents[1] / "patients.csv", path.with_suffix(".json").read_text()
    scores = score_tables(ModelFile.read(path), patients, site=None, homes=[], cache=tmp_path)
    close = {name: pytest.approx(row, rel=1e-5) for name, row in json.loads(expected).items()}
    assert dict(scores) == close


def test_every_classifier_and_kind_of_step_has_a_sample():
    """If this fails, add a model to write_samples.py, and the step to docs/formats.md."""
    predictors = [each for path in MODELS for each in ModelFile.read(path).predictors]
    views = [view for each in predictors for view in each.view.with_feeding()]
    saved = {step.kind for view in views for step in view.steps}
    assert saved == kinds(Step) - NEVER_SAVED
    assert set(CLASSIFIERS) <= {path.stem for path in MODELS}
    manual = (HERE.parents[1] / "docs" / "formats.md").read_text("utf-8")
    assert [kind for kind in saved if f"| `{kind}` |" not in manual] == []


def test_models_open_with_nothing_else_imported():
    code = (
        "import sys, pathlib; from fedmarker.study.model_file import ModelFile\n"
        "for path in sys.argv[1:]: print(ModelFile.read(pathlib.Path(path)).card.version)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, *MODELS], text=True)
    assert printed.split() == [path.parts[-3] for path in MODELS]


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_results_open_whole_and_fill_a_report(version):
    written = json.loads((version / "results.json").read_text("utf-8"))
    results = Results.model_validate(written)
    assert results.version == version.name and holds(results.model_dump(mode="json"), written)
    assert {"discrimination", "survival", "privacy"} <= {each.key for each in outline(results)}


def test_the_ledger_holds_the_charge_that_the_log_names(site):
    (charge,) = (each.model_dump(mode="json") for each in Ledger(site).charges())
    (logged,) = (line for line in audit.entries(site) if line["event"] == "charged")
    assert json.loads(site.ledger.read_text()) == {"format": 1, "charges": [charge]}
    assert all(logged[key] == charge[key] for key in ("plan", "run", "model", "mechanisms"))


def test_the_audit_log_goes_on_and_is_sealed_as_the_manual_says(site):
    audit.record(site, event="withdrawn", plan="0" * 64)
    key, seal = (site.keys / "audit.key").read_bytes(), ""
    for line in site.audit_log.read_bytes().splitlines():
        seal = hmac.new(key, seal.encode() + line[:-77], "sha256").hexdigest()
        assert json.loads(line).items() >= {"format": 1, "seal": seal}.items()
    assert (site.keys / "audit.head").read_text() == seal == [*audit.entries(site)][-1]["seal"]


def test_a_newer_model_is_refused_whatever_it_holds(tmp_path):
    arrays = load_file(MODELS[0])
    arrays["header"] = np.frombuffer(b'{"format": 2, "pipelines": []}', np.uint8)
    save_file(arrays, path := tmp_path / "m.fedmarker")
    with pytest.raises(FedmarkerError, match=NEWER):
        ModelFile.read(path)


def test_a_newer_ledger_is_refused_whatever_it_holds(site):
    site.ledger.write_text('{"format": 2, "accounts": {}}')
    with pytest.raises(FedmarkerError, match=NEWER):
        Ledger(site).charges()


def test_a_newer_line_of_the_log_is_refused_and_not_taken_for_an_edit(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "FORMAT", 2)
        audit.record(site, event="unheard of")
    with pytest.raises(FedmarkerError, match=NEWER):
        list(audit.entries(site))
