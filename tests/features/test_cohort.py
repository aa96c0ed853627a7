import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from fedmarker.features import cohort, sets
from fedmarker.features.radiomics import engine
from fedmarker.features.warm_up import warm_up
from fedmarker.imaging.reading import read_case
from tests.imaging.scans import roi_voxels, scan_voxels, write_case


@pytest.fixture
def cases(tmp_path):
    return [write_case(tmp_path / str(seed), scan_voxels(seed)) for seed in range(4)]


@pytest.fixture
def computed(monkeypatch):
    """Grows by one for each case that reaches the engine."""
    warm_up()
    calls, real = [], engine.extract_features
    monkeypatch.setattr(engine, "extract_features", lambda *given: calls.append(1) or real(*given))
    return calls


def run(cases, cache, feature_set="wavelet"):
    return cohort.extract_cohort(cases, feature_set, cache=cache, description="Features")


def in_new_process(cases, cache, then=""):
    script = f"""
import sys
from pathlib import PosixPath
from fedmarker.features.cohort import extract_cohort
from fedmarker.imaging.case import CaseFiles
extract_cohort({cases!r}, "wavelet", cache={cache!r}, description="Features")
{then}"""
    return subprocess.Popen([sys.executable, "-c", script])


def entries(cache):
    return sorted(cache.glob("cases/*/*"))


def test_results_are_bit_identical_for_any_number_of_threads(cases, tmp_path, monkeypatch):
    expected = [engine.extract_features(read_case(files), "wavelet") for files in cases]
    for cores in (1, 4):
        monkeypatch.setattr(cohort, "available_cores", lambda cores=cores: cores)
        assert np.array_equal(run(cases, tmp_path / f"cache{cores}"), expected)


def test_bad_cases_keep_their_places_and_stop_no_other(cases, tmp_path):
    cases[0].image.unlink()
    cases[2].mask.write_text("not a mask")
    results = run(cases, tmp_path / "cache")
    assert (results[0].code, results[2].code) == ("missing_file", "unreadable_file")
    assert results[1].shape == results[3].shape == (851,)


def test_the_cache_follows_content_roi_and_settings(cases, tmp_path, computed, monkeypatch):
    cache = tmp_path / "cache"
    first = run(cases, cache)
    cases[0] = replace(cases[0], image=cases[0].image.rename(tmp_path / "moved.nii.gz"))
    assert np.array_equal(run(cases, cache), first) and len(computed) == 4

    write_case(cases[1].mask.parent, scan_voxels(1), np.roll(roi_voxels(), 1))
    assert not np.array_equal(run(cases, cache)[1], first[1]) and len(computed) == 5
    assert run([replace(cases[2], roi="2")], cache)[0].code == "roi_not_found"
    assert run(cases[:1], cache, "original")[0].shape == (107,) and len(computed) == 6
    monkeypatch.setattr(sets, "ENGINE_VERSION", sets.ENGINE_VERSION + 1)
    run(cases[:1], cache)
    assert len(computed) == 7


def test_damaged_entries_are_recomputed(cases, tmp_path, computed):
    first = run(cases, tmp_path / "cache")
    empty, short, altered, _ = entries(tmp_path / "cache")
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-8])
    altered.write_bytes(altered.read_bytes()[:-8] + bytes(8))
    assert np.array_equal(run(cases, tmp_path / "cache"), first) and len(computed) == 7


def test_processes_share_a_cache_and_a_full_one_needs_no_engine(cases, tmp_path):
    cache = tmp_path / "cache"
    writers = [in_new_process(cases, cache) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0] and len(entries(cache)) == 4
    assert np.array_equal(run(cases, cache), run(cases, tmp_path / "other"))
    light = "assert not {'numba', 'SimpleITK'} & set(sys.modules)"
    assert in_new_process(cases, cache, light).wait() == 0


def test_an_interrupt_drops_the_waiting_cases(cases, tmp_path, monkeypatch):
    warm_up()
    started = []

    def interrupted(*_):
        started.append(1)
        if len(started) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.05)
        return np.zeros(851)

    monkeypatch.setattr(cohort, "available_cores", lambda: 1)
    monkeypatch.setattr(engine, "extract_features", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(cases * 25, tmp_path / "cache")
    finally:
        signal.signal(signal.SIGINT, previous)
    time.sleep(0.3)
    assert len(started) < 8
