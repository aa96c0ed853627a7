"""Preparing a site's patients again costs only what changed, and forgets who has left."""

import subprocess
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk  # noqa: N813

from fedmarker.features.sources import Part
from fedmarker.imaging import reading
from fedmarker.imaging.crop import Crop
from fedmarker.tables.source import TableSource
from fedmarker_client.cohort import prepare_patients
from tests.networks.scans import scan_cohort

SOURCES = [Part(Crop(size=16)), Part(Crop(size=8))]

KILLED_AFTER_FIVE = """
import os, signal, sys
from pathlib import Path
from fedmarker.features.cache import FeatureCache
from tests.node.test_preparation import prepare

store, stored = FeatureCache.store, []

def dying(*arguments):
    store(*arguments)
    stored.append(1)
    if len(stored) >= 5:
        os.kill(os.getpid(), signal.SIGKILL)

FeatureCache.store = dying
prepare(Path(sys.argv[1]))
"""


def prepare(folder, rows=None, name="patients.csv"):
    if rows is not None:
        rows.to_csv(folder / name, index=False)
    table = TableSource(path=folder / name).read()
    return prepare_patients("a", table, SOURCES, cache=folder / "cache", device="cpu")


def cached(folder):
    return len(list(folder.glob("cache/cases/*/[!.]*")))


@pytest.fixture
def rows(tmp_path):
    return scan_cohort(tmp_path, sizes=[12])


@pytest.fixture
def computed(monkeypatch):
    read, masks = reading.read_case, []
    monkeypatch.setattr(reading, "read_case", lambda f: masks.append(str(f.mask)) or read(f))
    return masks


def test_preparation_resumes_after_a_kill(tmp_path, rows, computed):
    rows.to_csv(tmp_path / "patients.csv", index=False)
    command = [sys.executable, "-c", KILLED_AFTER_FIVE, tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -9
    done = cached(tmp_path)
    assert 5 <= done < 24
    assert len(prepare(tmp_path).table) == 12
    assert len(computed) == 24 - done


def test_a_changed_mask_recomputes_only_its_case(tmp_path, rows, computed):
    prepare(tmp_path, rows)
    computed.clear()
    mask = sitk.ReadImage(rows["mask"][3])
    mask[5, 5, 2] = 1
    sitk.WriteImage(mask, rows["mask"][3])
    prepare(tmp_path)
    assert computed == [rows["mask"][3]] * 2
    assert cached(tmp_path) == 24


def test_removing_a_patient_purges_their_cached_data(tmp_path, rows):
    prepare(tmp_path, rows)
    prepare(tmp_path, rows[:2], name="other.csv")
    prepare(tmp_path, rows[5:])
    assert cached(tmp_path) == 2 * (7 + 2)
    prepare(tmp_path, rows[1:2], name="other.csv")
    assert cached(tmp_path) == 2 * (7 + 1)


def test_a_share_that_is_offline_purges_nothing(tmp_path, rows):
    prepare(tmp_path, rows)
    assert len(prepare(tmp_path, rows.assign(image="offline.nii")).excluded) == 12
    assert cached(tmp_path) == 24
