import re
import stat
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk  # noqa: N813
from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.errors import FedmarkerError
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sources import Part
from fedmarker.tables.export import write_csv
from fedmarker_client.check import preview
from fedmarker_client.check.samples import phantom
from fedmarker_client.cohort import prepare_patients
from fedmarker_client.home import SiteHome
from fedmarker_simulation.phantoms.cohort import write_cohort
from fedmarker_simulation.phantoms.demo import HOSPITALS

HEADER = ["patient_id", "image", "mask"]


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.yaml").write_text("table: patients.csv\ndevice: cpu\n")
    image, mask = phantom()
    holed = sitk.Image(image)
    holed[14, 14, 5] = np.nan
    volumes = {"a": image, "b": image + 9, "nan": holed, "mask": mask, "empty": mask * 0}
    for name, volume in volumes.items():
        sitk.WriteImage(volume, tmp_path / f"{name}.nrrd")
    return tmp_path


def check(site, rows=None, header=HEADER, options=()):
    if rows:
        write_csv(site / "patients.csv", header, rows)
    result = CliRunner().invoke(build_app(), ["site", "check", "--dir", str(site), *options])
    if result.exception and not isinstance(result.exception, FedmarkerError):
        raise result.exception
    page = site / "check.html"
    return result, page.read_text("utf-8") if page.exists() else None


def table_rows(page):
    rows = re.findall(r"<tr>(.*?)</tr>", page, re.DOTALL)
    return [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in rows]


def test_it_excludes_whom_a_study_excludes_and_says_why(site):
    rows = [
        ("good", "a.nrrd", "mask.nrrd"),
        ("blank", "a.nrrd", ""),
        ("lost", "gone.nrrd", "mask.nrrd"),
        ("undrawn", "a.nrrd", "empty.nrrd"),
        ("holed", "nan.nrrd", "mask.nrrd"),
    ]
    result, page = check(site, rows)
    assert result.exit_code == 0
    study = prepare_patients(
        "",
        SiteHome(site).table().read(),
        [Part(Radiomics(set="original"))],
        cache=site / "other",
        device="cpu",
    )
    assert [row[0] for row in table_rows(page) if "Excluded" in row] == [r[0] for r in rows[1:]]
    assert study.table.ids == ("good",)
    for text in (result.stdout, page):
        assert "5 found = 1 included + 4 excluded" in text
        assert "must not leave the hospital" in text
        assert all(error.message in text for error in study.excluded.values())
    assert page.count("<img") == 1
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    assert stat.S_IMODE((site / "check.html").stat().st_mode) == 0o600


def test_voxels_that_only_a_crop_would_reach_are_a_warning(site):
    image = sitk.ConstantPad(phantom()[0], (0, 0, 0), (150, 0, 0))
    image[177, 0, 0] = np.nan
    sitk.WriteImage(image, site / "far.nrrd")
    _, page = check(site, [("p", "far.nrrd", "mask.nrrd")])
    assert "1 included" in page
    assert ["p", "image", "Warning"] in [row[:3] for row in table_rows(page)]


@pytest.mark.parametrize(("first", "included"), [("image", 2), ("image_portal", 1)])
def test_every_phase_is_checked(site, first, included):
    rows = [("p", "a.nrrd", "mask.nrrd", "b.nrrd"), ("q", "a.nrrd", "mask.nrrd", "nan.nrrd")]
    _, page = check(site, rows, ["patient_id", first, "mask", "image_arterial"])
    assert ["q", "image_arterial"] in [row[:2] for row in table_rows(page)]
    assert f"2 found = {included} included" in page
    assert page.count("<img") == 3


def test_a_table_only_site_hears_of_all_its_bad_columns_at_once(site):
    rows = [("p", 61, 1.5, "m"), ("q", 70, 2.5, ""), ("r", "6o", "high", "f")]
    result, page = check(site, rows, ["patient_id", "age", "afp", "sex"])
    assert result.exit_code == 0
    assert "3 found = 3 included + 0 excluded" in page
    assert "row 4, column 'age': '6o'" in result.stdout
    assert "row 4, column 'afp': 'high'" in result.stdout
    assert ["sex", "text", "1"] in table_rows(page)


def test_it_fails_without_a_usable_patient_or_a_named_gpu_but_still_reports(site):
    result, page = check(site, [("p", "a.nrrd")], HEADER[:2])
    assert "No patient is usable" in str(result.exception)
    assert "has no column &#39;mask&#39;" in page
    (site / "site.yaml").write_text("table: patients.csv\ndevice: cuda:99\n")
    result, page = check(site, [("p", "a.nrrd", "mask.nrrd")])
    assert "This machine failed: GPU" in str(result.exception)
    assert "1 included" in page


def test_peoples_text_stays_text(site):
    rows = [("<b>p</b>", "a.nrrd", "mask.nrrd", 1), ("\x1b[2Jq", "<b>.nrrd", "mask.nrrd", 2)]
    result, page = check(site, rows, [*HEADER, "<b>age"])
    assert "<b>" not in page
    assert "&lt;b&gt;p&lt;/b&gt;" in page
    assert "\ufffd[2Jq" in result.stdout


def test_it_replaces_no_file_but_its_own(site):
    rows, table = [("p", "a.nrrd", "mask.nrrd")], site / "patients.csv"
    result, _ = check(site, rows, options=["--out", str(table)])
    assert "is not a site check" in str(result.exception)
    assert "a.nrrd" in table.read_text("utf-8")


def test_a_rerun_reads_no_scan_and_a_removed_patient_leaves_nothing(site, monkeypatch):
    rows = [("p", "a.nrrd", "mask.nrrd"), ("q", "b.nrrd", "mask.nrrd")]
    check(site, rows)
    assert len(list(site.glob("cache/cases/*/*"))) == 4
    monkeypatch.delattr(preview, "read_case")
    _, page = check(site, rows[:1])
    assert page.count("<img") == 1
    assert len(list(site.glob("cache/cases/*/*"))) == 2


def test_the_protocol_is_that_of_the_series_with_the_mask(site):
    write_cohort(site, [replace(HOSPITALS[0], patients=2)], seed=0, dicom=True)
    folder = site / "north/export/north-001"
    for path in sorted(folder.iterdir()):
        if (file := pydicom.dcmread(path)).Modality == "CT":
            file.SeriesInstanceUID = "1.2.3"
            file.SOPInstanceUID = pydicom.uid.generate_uid()
            file.ConvolutionKernel = "OTHER"
            file.save_as(folder / f"A{path.name}")
    rows = [(n, f"north/export/north-00{n}", f"north/export/north-00{n}") for n in (1, 2)]
    _, page = check(site, [*rows, ("volume", "a.nrrd", "mask.nrrd")])
    scanner = ["fedmarker phantom", "Synthetic CT", "GAUSS 0.6", "120", "1.5", "1.5", "0.75"]
    assert ["image", *scanner, "2"] in table_rows(page)
    assert ["image", *"-----", "2.38", "0.81", "1"] in table_rows(page)


def test_real_dicom_gives_its_scanner_and_the_known_volume(site, data):
    folder = data / "dicom-seg"
    _, page = check(site, [("liver", str(folder / "ct-3slice"), str(folder / "liver.dcm"))])
    file = pydicom.dcmread(next((folder / "ct-3slice").iterdir()))
    scanner = [file.Manufacturer, file.ManufacturerModelName, file.ConvolutionKernel]
    assert ["image", *scanner, "120", "1.25", "1", "0.81", "1"] in table_rows(page)
    assert f"{107_098 * file.PixelSpacing[0] ** 2 / 1000:.2f} mL" in page
