import os
import subprocess
import sys

import numpy as np
import pytest

from fedmarker.networks.tasks import Forward
from fedmarker_simulation.phantoms.dicom import write_export
from fedmarker_simulation.phantoms.scanner import Scanner
from tests.explain.studies import rim_cohort, rim_scan, save
from tests.networks.scans import network_plan
from tests.support import COMMAND, run

OFFLINE = """
import runpy, sys

def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise SystemExit(f"It went online: {event}")

sys.addaudithook(refuse)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def test_a_fresh_process_gives_a_dicom_case_the_evaluations_score(tmp_path, monkeypatch):
    table, export = rim_cohort(tmp_path, sizes=(10, 10, 11)), tmp_path / "export"
    scanner = Scanner(pixel_mm=1, slice_mm=1, kernel_mm=0.5, noise_hu=15, offset_hu=0)
    write_export(export, "new", *rim_scan(np.random.default_rng(7), True), scanner)
    table.loc[table.index[-1], ["image", "mask"]] = str(export)
    given, apply = [], Forward.apply
    monkeypatch.setattr(Forward, "apply", lambda *call: given.append(apply(*call)) or given[-1])
    crop = {"dims": 3, "size": 18, "spacing_mm": 2, "whole_scan": True}
    options = {"network": {"dual_resnet18": "small"}, "crop": crop}
    model = run(network_plan({"rounds": 2}, model=options), table).models["m"]
    *others, evaluated = next(scores for scores in given if len(scores) == 11)[:, 0]

    folder = tmp_path / "why"
    arguments = [save(tmp_path, model), "--image", export, "--mask", export, "--explain", folder]
    done = subprocess.run(
        [sys.executable, "-c", OFFLINE, COMMAND, "predict", *arguments],
        env={**os.environ, "FEDMARKER_CACHE": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    score = float(done.stdout.removeprefix("score: "))
    assert abs(score - evaluated) < 1e-6 < np.abs(np.subtract(others, score)).min()
    found = np.load(next(folder.glob("*/*.npz")))
    assert found["shap"].sum() == pytest.approx(score - found["base"], abs=0.02)
    assert found["cam"].shape == found["tumour"].shape == (1, 2, 18, 18, 18)
    assert len(list(folder.glob("*/*.png"))) == 3
