"""What leaves real site processes, and what they refuse."""

import os

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from tests.deployment.federation import Federation
from tests.support import cohort, plan_for

PLANTED = ("Zebediah", "MRN90210", "1.2.840.99999", "1957-03-14", "ward-seven")

# Loaded into each site's process: it copies every reply to a file, and fails a task on demand.
TAP = """
import os, pathlib
from fedmarker.methods.scale import SumSquares
from fedmarker_client.node import Node

tap, handle, run = pathlib.Path(os.environ["TAP"]), Node.handle, SumSquares.run

def tapped(self, request):
    reply = handle(self, request)
    with (tap / f"replies-{os.getpid()}").open("ab") as file:
        file.write(reply)
    return reply

def failing(self, site):
    if (tap / "fail").exists():
        raise ValueError(f"{site.patients.table.ids} in {site.patients.table.path}")
    return run(self, site)

Node.handle, SumSquares.run = tapped, failing
"""


def planted_cohort(folder):
    table, rng = cohort(0, sizes=[24, 24, 24], features=3), np.random.default_rng(0)
    table["patient_id"] = [f"MRN90210{row}" for row in table.index]
    table["x_name"] = [
        f"Zebediah {'abcdefghi'[row // 9]}{'abcdefghi'[row % 9]}" for row in table.index
    ]
    table = table.assign(born="1957-03-14", uid="1.2.840.99999.1")
    (scans := folder / "ward-seven").mkdir()
    roi = np.zeros((8, 8, 8), np.uint8)
    roi[2:6, 2:6, 2:6] = 1
    sitk.WriteImage(sitk.GetImageFromArray(roi), scans / "Zebediah-mask.nrrd")
    for patient in table.patient_id:
        image = sitk.GetImageFromArray(rng.normal(0, 50, roi.shape).astype(np.int16))
        image.SetMetaData("SeriesInstanceUID", "1.2.840.99999.2")
        sitk.WriteImage(image, scans / f"{patient}.nrrd")
    (scans / f"{table.patient_id[0]}.nrrd").write_text("Zebediah")
    images = [scans / f"{patient}.nrrd" for patient in table.patient_id]
    return table.assign(image=images, mask=scans / "Zebediah-mask.nrrd")


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("privacy")
    (tap := folder / "tap").mkdir()
    (tap / "sitecustomize.py").write_text(TAP)
    with Federation(folder).start_service() as federation:
        for site, rows in planted_cohort(folder).groupby("site"):
            federation.join(site, rows.drop(columns="site"))
            federation.start_site(site, env={"PYTHONPATH": str(tap), "TAP": str(tap)})
        federation.wait_until_online(*"abc")
        yield federation


def study(columns=("x*",), **more):
    model = {"inputs": {"radiomics": "original", "columns": list(columns)}, "select": [{"mrmr": 3}]}
    return plan_for(model, train="ab", validate="c", validation={"folds": 3}, **more)


def test_planted_identifiers_never_leave(federation):
    folder = federation.folder
    assert federation.run(study())["sites"]["a"]["excluded"] == {"unreadable_file": 1}

    (folder / "tap" / "fail").touch()
    assert "internal_error" in federation.start_run(study(), "raised").finish(ok=False)
    (folder / "tap" / "fail").unlink()
    assert "MRN90210" in federation.site("a").log.read_text()

    greedy = federation.start_run(study(["*"]), "greedy")
    federation.approve(greedy, *"abc")
    assert "identifying_column" in greedy.finish(ok=False)

    places = ("tap/replies-*", "coordinator-*.log", "coordinator/**/*", "out/**/*", "raised/**/*")
    for place in places:
        files = [path for path in folder.glob(place) if path.is_file()]
        content = b"".join(path.read_bytes() for path in files).lower()
        assert content, place
        assert not [word for word in PLANTED if word.lower().encode() in content], place
    assert "intact" in federation.command("a", "audit")


def test_a_changed_plan_and_a_swapped_key_are_refused(federation):
    federation.run(study(seed=1), "approved")
    changed = federation.start_run(study(seed=2), "changed", "--deadline", 0.02)
    assert "awaits `fedmarker site approve` at: a, b, c" in changed.finish(ok=False)

    key = federation.site("b").keys / "mask.key"
    original = key.read_bytes()
    key.write_bytes(os.urandom(32))
    swapped = federation.start_run(study(seed=1), "swapped").finish(ok=False)
    assert "Site a stopped (peer_key_changed)" in swapped
    key.write_bytes(original)
    federation.start_run(study(seed=1), "swapped").finish()
