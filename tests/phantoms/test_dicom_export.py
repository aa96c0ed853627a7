import csv
import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk  # noqa: N813
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.imaging.reading import read_case
from fedmarker.tables.source import TableSource
from fedmarker_client.cohort import listed_cases
from fedmarker_simulation.phantoms import demo
from fedmarker_simulation.phantoms.cohort import write_cohort

STUDY = """
name: small
sites: {train: [north, east], validate: [south]}
outcome: {column: marker, positive: positive}
validation: {folds: 2}
models: {radiomics: {inputs: {radiomics: original}, select: [{mrmr: 3}], classifier: logistic}}
"""


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("hospital", demo.HOSPITALS, ids=lambda hospital: hospital.name)
def test_the_export_holds_the_nifti_phantoms_voxels_and_masks(tmp_path, hospital):
    for name, dicom in (("nifti", False), ("dicom", True)):
        write_cohort(tmp_path / name, [replace(hospital, patients=2)], seed=0, dicom=dicom)
    nifti, dicom = (
        listed_cases(TableSource(path=tmp_path / name / hospital.name).read())[0]
        for name in ("nifti", "dicom")
    )
    assert list(nifti) == list(dicom) != []
    for patient, files in nifti.items():
        case = read_case(dicom[patient])
        for ours, path in ((case.image, files.image), (case.mask(), files.mask)):
            theirs = sitk.ReadImage(path)
            assert np.array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs))
            assert ours.GetSpacing() == pytest.approx(theirs.GetSpacing())
            assert ours.GetOrigin() == pytest.approx(theirs.GetOrigin())


def test_it_is_as_untidy_as_a_pacs_and_another_reader_agrees(tmp_path):
    write_cohort(tmp_path, [replace(demo.HOSPITALS[0], patients=1)], seed=0, dicom=True)
    folder = tmp_path / "north/export/north-001"
    assert not any(path.suffix for path in folder.iterdir())
    files = [pydicom.dcmread(path) for path in sorted(folder.iterdir())]
    assert sum("LOCALIZER" in file.get("ImageType", ()) for file in files) == 1
    slices = [file for file in files if "AXIAL" in file.get("ImageType", ())]
    numbers = [file.InstanceNumber for file in slices]
    assert numbers != sorted(numbers)
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), slices[0].SeriesInstanceUID)
    (case,) = listed_cases(TableSource(path=tmp_path / "north").read())[0].values()
    images = sitk.ReadImage(names), read_case(case).image
    assert np.array_equal(*map(sitk.GetArrayFromImage, images))
    spreadsheet = TableSource(path=tmp_path / "north/spreadsheet.csv").read()
    assert spreadsheet.columns == ("patient_id", "marker", "age", "sex")


def test_a_study_runs_from_the_export_and_its_model_scores_it(tmp_path, monkeypatch):
    hospitals = [replace(h, patients=12, prevalence=0.5) for h in demo.HOSPITALS[:3]]
    monkeypatch.setattr(demo, "HOSPITALS", hospitals)
    study, data = demo.prepare_demo(tmp_path, dicom=True)
    study.write_text(STUDY)
    run("demo", "--dicom", "--out", tmp_path)
    assert not (tmp_path / "data").exists()
    run("simulate", study, "--data", data, "--out", tmp_path / "again")
    first, again = (
        json.loads((folder / "results.json").read_text())["models"]["radiomics"]
        for folder in (tmp_path, tmp_path / "again")
    )
    assert (first["cv"]["n"], first["external"]["n"]) == (24, 12)
    assert first["external"] == again["external"]

    scores = tmp_path / "scores.csv"
    run("predict", tmp_path / "again/models/radiomics.fedmarker", "--data", data, "--out", scores)
    with scores.open(encoding="utf-8-sig") as file:
        scored = {row["patient_id"]: float(row["score"]) for row in csv.DictReader(file)}
    south = TableSource(path=data / "south").read()
    positive = [marker == "positive" for marker in south.texts("marker")]
    assert len(scored) == 36
    auc = roc_auc_score(positive, [scored[patient] for patient in south.ids])
    assert auc == pytest.approx(again["external"]["auc"])
