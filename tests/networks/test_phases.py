from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.imaging.case import CaseFiles
from fedmarker.imaging.cropping import cut_phases
from fedmarker.imaging.reading import read_case
from fedmarker.study.plan import Plan
from fedmarker.tables.source import find_sites
from fedmarker_client.cohort import prepare_patients
from tests.networks.scans import network_plan, scan_cohort
from tests.support import run


def test_phases_on_other_grids_become_one_views_channels(tmp_path):
    table = scan_cohort(tmp_path, (8, 8, 8)).rename(columns={"image": "image_early"})
    table["image_late"] = table.image_early.str.replace("image", "late")
    for early, late in zip(table.image_early, table.image_late, strict=True):
        sitk.WriteImage(sitk.Expand(sitk.ReadImage(early), [1, 1, 2]) + 30, late)
    table.loc[0, "image_late"] = None
    written = network_plan({"rounds": 1}, model={"phases": ["early", "late"]})
    assert run(written, table).results.sites["a"].excluded == {"no_image": 1}

    plan = Plan.model_validate(written)
    table.to_csv(tmp_path / "patients.csv", index=False)
    own = find_sites(tmp_path / "patients.csv")["b"].read()
    patients = prepare_patients("b", own, plan.parts(), cache=tmp_path / "cache", device="cpu")
    row = table[table.site == "b"].iloc[0]
    files = (CaseFiles(Path(row[f"image_{p}"]), Path(row["mask"])) for p in ("early", "late"))
    expected = cut_phases(list(map(read_case, files)), plan.models["m"].crop, shared_mask=True)
    views = patients.extracted[plan.parts()[0]][0]
    assert views.shape[1] == 2
    np.testing.assert_array_equal(views, expected)
