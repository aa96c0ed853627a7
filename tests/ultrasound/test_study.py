import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fedmarker.features.ultrasound.api import extract_ultrasound
from fedmarker.study.results import Results
from fedmarker_simulation.phantoms.ultrasound import Probe, Tissue, write_patient
from tests.check.test_command import check
from tests.support import fedmarker, plan_for, write_study

PROBES = {
    "a": Probe(samples=320, lines=24),
    "b": Probe(samples=320, lines=24, gain=2),
    "c": Probe(samples=320, lines=24, sampling_mhz=25),
}


def write_cohort(folder, size):
    """Positive lesions have more ordered scatterers."""
    rng, rows = np.random.default_rng(0), []
    for site, probe in PROBES.items():
        for index in range(size):
            name, y = f"{site}{index}", index % 2
            lesion = Tissue(coherent=rng.normal(150 + 200 * y, 30))
            image, mask = write_patient(folder / name, lesion, rng, probe=probe)
            rows.append({"patient_id": name, "site": site, "y": y, "image": image, "mask": mask})
    return pd.DataFrame(rows)


def test_a_federated_study_runs_through_to_predict(tmp_path):
    table = write_cohort(tmp_path, 20)
    table.image[0].write_bytes(b"cut short")
    models = {
        name: {"inputs": {"ultrasound": maps}, "select": [{"mrmr": 3}], "harmonize": "none"}
        for name, maps in {"gm": ["b_mode"], "dsnm": ["dea", "ssd", "nrd"]}.items()
    }
    plan = plan_for(train="ab", validate="c", models=models, validation={"folds": 3})
    study, data = write_study(tmp_path, plan, table)
    fedmarker("simulate", study, "--data", data, "--out", tmp_path / "out")
    result = Results.model_validate_json((tmp_path / "out/results.json").read_text()).models["dsnm"]
    assert result.cv.n == 39
    assert result.cv.auc > 0.8

    model, new = tmp_path / "out/models/dsnm.fedmarker", table[table.site == "c"]
    new.drop(columns=["y", "site"]).to_csv(tmp_path / "new.csv", index=False)
    fedmarker("predict", model, "--data", tmp_path / "new.csv", "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv").score
    assert roc_auc_score(new.y, scores) == pytest.approx(result.external.auc)
    one = fedmarker("predict", model, "--image", new.image.iloc[0], "--mask", new["mask"].iloc[0])
    assert float(one.stdout.removeprefix("score:")) == pytest.approx(scores[0])


def test_site_check_tries_rf_files_as_rf(tmp_path):
    table = write_cohort(tmp_path, 1)
    np.save(table["mask"][0], np.ones((200, 24), bool))
    table.drop(columns="site").to_csv(tmp_path / "patients.csv", index=False)
    (tmp_path / "site.yaml").write_text("table: patients.csv\ndevice: cpu\n")
    page = check(tmp_path)[1]
    assert "3 found = 2 included + 1 excluded" in page
    assert "on the RF grid" in page


def test_extract_writes_the_maps_features(tmp_path):
    rf, mask = write_patient(tmp_path / "a", Tissue(), np.random.default_rng(0), probe=PROBES["a"])
    fedmarker("extract", rf, mask, "--set", "dea,nrd", "--out", tmp_path / "features.csv")
    written = pd.read_csv(tmp_path / "features.csv").iloc[0].to_dict()
    assert written == pytest.approx(extract_ultrasound(rf, mask, ["dea", "nrd"]))
