from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy.ndimage import binary_erosion
from sklearn.metrics import roc_auc_score

from fedmarker.errors import FedmarkerError
from fedmarker.tables.source import find_sites
from fedmarker_simulation.phantoms import demo
from fedmarker_simulation.phantoms.cohort import draw_patients
from fedmarker_simulation.phantoms.tumour import grow_tumour

NORTH = demo.HOSPITALS[0]


def tumour(heterogeneity=0.0):
    return grow_tumour(np.random.default_rng(0), heterogeneity=heterogeneity, pixel_mm=0.75)


def scan(**changes):
    image, _ = replace(NORTH.scanner, **changes).scan(tumour(), np.random.default_rng(0))
    return sitk.GetArrayFromImage(image).astype(float)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def small_demo(monkeypatch):
    monkeypatch.setattr(demo, "HOSPITALS", [replace(h, patients=2) for h in demo.HOSPITALS])


def test_heterogeneity_changes_the_texture_and_not_the_outline():
    calm, rough = tumour(-2), tumour(2)
    assert np.array_equal(calm.inside, rough.inside)
    assert rough.hu[rough.inside].std() > 1.5 * calm.hu[calm.inside].std()


def test_the_classes_differ_in_texture_and_overlap():
    markers, spreads = [], []
    for patient in draw_patients(NORTH, seed=0):
        core = binary_erosion(sitk.GetArrayFromImage(patient.mask))
        markers.append(patient.marker)
        spreads.append(sitk.GetArrayFromImage(patient.image)[core].std())
    assert sum(markers) == round(NORTH.prevalence * NORTH.patients)
    assert 0.65 < roc_auc_score(markers, spreads) < 0.97


def test_each_site_effect_shows_in_the_image():
    assert (scan(offset_hu=10) - scan()).mean() == pytest.approx(10)
    assert (scan(noise_hu=20) - scan(noise_hu=0)).std() == pytest.approx(20, rel=0.01)
    assert (len(scan(slice_mm=1)), len(scan(slice_mm=3))) == (48, 16)
    assert np.diff(scan(kernel_mm=0.3)).std() > 1.5 * np.diff(scan(kernel_mm=1.0)).std()


def test_the_demo_data_are_seeded_and_readable(tmp_path, small_demo):
    _, data = demo.prepare_demo(tmp_path / "a")
    demo.prepare_demo(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    sites = find_sites(data)
    assert set(sites) == {"north", "east", "south", "west"}
    table = sites["south"].read()
    image, mask = (sitk.ReadImage(table.files(column)[0]) for column in ("image", "mask"))
    assert image.GetPixelID() == sitk.sitkInt16
    assert image.GetSpacing() == mask.GetSpacing() == pytest.approx((0.9, 0.9, 3.0))


def test_a_second_run_keeps_the_users_changes(tmp_path, small_demo):
    study, data = demo.prepare_demo(tmp_path)
    for path in (study, data / "west" / "patients.csv", tmp_path / "notes.txt"):
        path.write_text("mine")
    before = contents(tmp_path)
    demo.prepare_demo(tmp_path)
    assert contents(tmp_path) == before


def test_another_studys_folder_is_refused(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(FedmarkerError, match=r"report\.html.*--out"):
        demo.prepare_demo(tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine"]
