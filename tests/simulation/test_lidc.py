"""The whole job on real scans, through the commands."""

import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import fedmarker

STUDY = """\
name: nodules
sites: {train: [ge, philips], validate: [siemens]}
outcome: {column: malignant, positive: 1}
models:
  radiomics:
    inputs: {radiomics: wavelet}
    select: [{mrmr: 55}, lasso]
"""


def test_both_engines_agree_and_the_model_file_repeats_the_evaluation(data, tmp_path):
    table, study = data / "lidc" / "patients.csv", tmp_path / "study.yaml"
    study.write_text(STUDY)
    results = {}
    for engine in ("embedded", "flower"):
        fedmarker(
            "simulate", study, "--data", table, "--out", tmp_path / engine, "--engine", engine
        )
        results[engine] = json.loads((tmp_path / engine / "results.json").read_text())
    assert results["flower"] == results["embedded"]
    external = results["flower"]["models"]["radiomics"]["external"]
    assert external["auc"] >= 0.83
    assert results["flower"]["rounds"] <= 150

    model = tmp_path / "flower" / "models" / "radiomics.fedmarker"
    done = fedmarker("predict", model, "--data", table, "--out", tmp_path / "scores.csv")
    assert "toshiba: scored unharmonized" in done.stderr
    scored = pd.read_csv(tmp_path / "scores.csv").merge(pd.read_csv(table))
    siemens = scored[scored.site == "siemens"]
    assert roc_auc_score(siemens.malignant, siemens.score) == pytest.approx(external["auc"])

    for case in (siemens.iloc[0], scored[scored.site == "ge"].iloc[0]):
        files = ("--image", table.parent / case["image"], "--mask", table.parent / case["mask"])
        alone = fedmarker("predict", model, *files, "--site", case.site)
        assert float(alone.stdout.split()[-1]) == pytest.approx(case.score, abs=1e-12)
    assert "unharmonized" in fedmarker("predict", model, *files).stderr


def test_a_bad_case_is_excluded_with_its_cause(data, tmp_path):
    table = pd.read_csv(data / "lidc" / "patients.csv").query("site in ['philips', 'siemens']")
    for column in ("image", "mask"):
        table[column] = [str(data / "lidc" / name) for name in table[column]]
    broken = table.index[table.site == "siemens"][:2]
    (tmp_path / "broken.nii.gz").write_bytes(b"not a scan")
    table.loc[broken, "mask"] = ["broken.nii.gz", ""]
    table.to_csv(tmp_path / "patients.csv", index=False)
    study = tmp_path / "study.yaml"
    study.write_text(STUDY.replace("ge, ", "").replace("wavelet", "original"))
    fedmarker("simulate", study, "--data", tmp_path / "patients.csv", "--out", tmp_path / "out")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    siemens = results["models"]["radiomics"]["external"]["sites"]["siemens"]
    assert (siemens["n"], siemens["excluded"]) == (58, 2)
    assert len(results["sites"]["siemens"]["excluded"]) == 2
    log = (tmp_path / "out" / "sites" / "siemens" / "site.log").read_text()
    assert all(patient in log for patient in table.patient_id[broken])
