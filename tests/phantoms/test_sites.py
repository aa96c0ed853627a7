import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk  # noqa: N813
from lifelines import CoxPHFitter

from fedmarker.tables.source import find_sites
from fedmarker_simulation.phantoms.hospitals import split_cohort
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.survival import draw_survival
from fedmarker_simulation.phantoms.tumour import grow_tumour


def two_phases(rng, hospital, marker):
    tumour = grow_tumour(rng, heterogeneity=0, pixel_mm=2, radius_mm=6, field_mm=24)
    plain, mask = hospital.scanner.scan(tumour.in_phase(tumour_hu=30, around_hu=30), rng)
    late, _ = hospital.scanner.scan(tumour.in_phase(tumour_hu=230, around_hu=230), rng)
    columns = {"marker": int(marker)} | ({"grade": "high"} if marker else {})
    return Phantom(columns=columns, images={"image_plain": plain, "image_late": late, "mask": mask})


@pytest.mark.parametrize(("patients", "positives"), [(87, 22), (190, 1), (31, 31)])
def test_a_split_keeps_both_totals(patients, positives):
    hospitals = split_cohort(patients, positives, {"north": 3, "east": 2, "south": 2})
    assert sum(hospital.patients for hospital in hospitals) == patients
    assert sum(hospital.positives for hospital in hospitals) == positives
    assert hospitals[0].patients == round(patients * 3 / 7)


def test_sites_are_seeded_and_hold_every_column(tmp_path):
    hospitals = split_cohort(8, 4, {"north": 1, "east": 1})
    for name in "ab":
        write_sites(tmp_path / name, hospitals, two_phases, seed=0)
    a, b = ([p.read_bytes() for p in sorted((tmp_path / name).rglob("*.*"))] for name in "ab")
    assert a == b
    table = find_sites(tmp_path / "a")["east"].read()
    assert [grade == "high" for grade in table.texts("grade")] == [
        marker == "1" for marker in table.texts("marker")
    ]
    plain, late = (
        sitk.GetArrayFromImage(sitk.ReadImage(table.files(column)[0]))
        for column in ("image_plain", "image_late")
    )
    assert (late - plain).mean() == pytest.approx(200, abs=3)


def test_cox_regression_recovers_the_log_hazard():
    rng = np.random.default_rng(0)
    rows = [(x, *draw_survival(rng, log_hazard=0.7 * x, median_months=30)) for x in [0, 1] * 1000]
    table = pd.DataFrame(rows, columns=["x", "months", "event"])
    assert CoxPHFitter().fit(table, "months", "event").params_["x"] == pytest.approx(0.7, abs=0.15)
    assert 0.5 < table.event.mean() < 0.9
