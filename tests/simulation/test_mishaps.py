"""Ctrl-C, a full disk and a second run in the same folder, through the command's `main`."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import yaml
from filelock import FileLock

from fedmarker import cli
from fedmarker.errors import FedmarkerError
from fedmarker.files import write_atomically
from fedmarker_client.explain.folder import Folder
from fedmarker_server import outputs
from fedmarker_simulation.demo_folder import prepare_folder
from fedmarker_simulation.phantoms.sites import write_image
from tests.support import cohort, plan_for, write_study

STOPPED = "Stopped. To resume, run the same command."


@pytest.fixture
def run(monkeypatch, capsys):
    """Gives the exit status and standard error."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fedmarker", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        status, said = ended.value.code, capsys.readouterr().err
        return (1, said + status) if isinstance(status, str) else (status, said)

    return run


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """The command's arguments. The report is one line, as drawing it is slow."""
    monkeypatch.setattr(
        outputs, "write_report", lambda _, folder: write_atomically(folder / "report.html", b"ok")
    )
    plan = plan_for(train="ab", validation="none", evaluation={"alone": [], "pooled": False})
    study, data = write_study(tmp_path, plan, cohort(0, sizes=(30, 30), features=3))
    return "simulate", study, "--data", data, "--out", tmp_path / "out"


def failing(patch, pattern, error):
    """Writing a file that matches fails, before it takes its name."""
    replace = Path.replace

    def replace_or_fail(draft, target):
        if target.match(pattern):
            raise error
        return replace(draft, target)

    patch.setattr(Path, "replace", replace_or_fail)


def full_disk():
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("pattern", [".unfinished/*/3", "sites/b/runs/*", "results.json"])
@pytest.mark.parametrize("mishap", [KeyboardInterrupt, full_disk])
def test_a_stopped_simulation_says_what_to_do_and_then_gives_the_same_results(
    pattern, mishap, run, simulate, tmp_path
):
    with pytest.MonkeyPatch.context() as patch:
        failing(patch, pattern, mishap())
        status, said = run(*simulate)
    if mishap is KeyboardInterrupt:
        assert status == 130 and STOPPED in said
    else:
        assert status == 1 and "Free some disk space" in said and str(tmp_path / "out") in said
    assert not list(tmp_path.rglob("*.tmp"))
    assert run(*simulate)[0] == run(*simulate[:-1], tmp_path / "calm")[0] == 0
    resumed, calm = ((tmp_path / name / "results.json").read_text() for name in ("out", "calm"))
    assert resumed == calm


def test_a_restart_is_not_resumed_with_the_same_command(run, simulate, monkeypatch):
    failing(monkeypatch, ".unfinished/*/3", KeyboardInterrupt())
    assert "the same command without --restart" in run(*simulate, "--restart")[1]


def test_ctrl_c_in_a_library_that_wraps_it_is_still_a_stop(run, monkeypatch):
    def importing():
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt as error:
            raise ImportError("initialization failed") from error

    monkeypatch.setattr(cli, "build_app", importing)
    assert run("demo") == (130, f"\n{STOPPED}\n")


def test_ctrl_c_in_a_finalizer_is_not_lost():
    script = """
import time
from fedmarker import cli
class Figure:
    def __del__(self):
        raise KeyboardInterrupt
def draw():
    Figure()
    for _ in range(3000):
        time.sleep(0.01)
cli.build_app = lambda: draw
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip()) == (130, STOPPED)


def test_a_second_run_leaves_a_running_one_alone(run, simulate, tmp_path, monkeypatch):
    failing(monkeypatch, ".unfinished/*/3", KeyboardInterrupt())
    run(*simulate)
    with FileLock(tmp_path / "out" / ".unfinished" / "lock"):
        before = contents(tmp_path / "out")
        assert "Another run is writing" in run(*simulate, "--restart")[1]
        assert contents(tmp_path / "out") == before


def test_a_later_run_says_where_the_earlier_results_went(run, simulate, tmp_path):
    run(*simulate)
    first = (tmp_path / "out" / "results.json").read_bytes()
    simulate[1].write_text(simulate[1].read_text() + "seed: 1\n")
    earlier = tmp_path / "out" / "earlier" / "1"
    assert str(earlier) in run(*simulate)[1]
    assert (earlier / "results.json").read_bytes() == first


@pytest.mark.parametrize("mishap", [KeyboardInterrupt, full_disk])
def test_stopped_scoring_keeps_the_earlier_scores(mishap, run, simulate, tmp_path, monkeypatch):
    run(*simulate)
    (scores := tmp_path / "scores.csv").write_text("patient_id,score\nearlier,0.5\n")
    failing(monkeypatch, "scores.csv", mishap())
    model = tmp_path / "out" / "models" / "m.fedmarker"
    status, said = run("predict", model, "--data", simulate[3], "--out", scores)
    assert status and (STOPPED if mishap is KeyboardInterrupt else "No space left") in said
    assert "earlier" in scores.read_text()


def test_explanations_can_be_replaced_after_a_full_disk_cut_their_record(tmp_path):
    (tmp_path / ".fedmarker-written").write_bytes(b"0a1b2")
    Folder(tmp_path).write("index.html", b"first")
    Folder(tmp_path).write("index.html", b"second")
    assert (tmp_path / "index.html").read_bytes() == b"second"


def test_extract_does_not_replace_a_table(run, tmp_path):
    (table := tmp_path / "patients.csv").write_text(rows := "patient_id\n1\n2\n")
    assert "Name another" in run("extract", "ct.nii.gz", "mask.nii.gz", "--out", table)[1]
    assert table.read_text() == rows


@pytest.mark.parametrize("room", [0, 5, 1000])
def test_a_phantom_that_a_full_disk_cut_short_is_noticed(room, tmp_path, monkeypatch):
    image = sitk.GetImageFromArray(np.random.default_rng(0).normal(size=(9, 9, 9)))
    write_image(image, path := tmp_path / "ct.nii.gz")
    monkeypatch.setattr(sitk, "WriteImage", lambda *_: os.truncate(path, room))
    with pytest.raises(FedmarkerError, match="Free some disk space"):
        write_image(image, path)


def test_half_a_synthetic_cohort_is_never_used_or_kept(tmp_path):
    study = yaml.safe_dump(plan_for()).encode()

    def stopped(folder):
        write_atomically(folder / "half", b"")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare_folder(tmp_path, study, stopped)
    write_atomically(late := tmp_path / ".fedmarker-draft-x" / "from-a-thread", b"")
    with FileLock(tmp_path / ".unfinished" / "lock"), pytest.raises(FedmarkerError):
        prepare_folder(tmp_path, study, stopped)
    assert late.exists()
    _, data = prepare_folder(tmp_path, study, lambda folder: write_atomically(folder / "all", b""))
    assert [path.name for path in data.iterdir()] == ["all"] and not late.parent.exists()
