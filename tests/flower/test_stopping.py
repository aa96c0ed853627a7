import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from fedmarker.errors import FedmarkerError
from fedmarker_simulation.engines.flower import flower_engine
from tests.flower.sites import NODE


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def survivors(processes):
    deadline = time.monotonic() + 20
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return list(filter(alive, processes))


def test_a_dead_site_is_named_while_another_works():
    before = set(psutil.Process().children(recursive=True))
    homes = {"north": Path("north"), "south": Path("south")}
    with (
        pytest.raises(FedmarkerError, match="Site south stopped: signal 9"),
        flower_engine(homes, node=NODE) as transport,
    ):
        transport.exchange({"south": b"spawn"})
        started = set(psutil.Process().children(recursive=True)) - before
        transport.exchange({"north": b"sleep 600", "south": b"die"})
    assert len(started) == 5  # the reaper, the SuperLink, two sites and a worker
    assert not survivors(started)


def test_a_site_that_cannot_start_says_why():
    with (
        pytest.raises(FedmarkerError, match="Site east stopped: Its table is missing"),
        flower_engine({"east": Path("broken")}, node=NODE),
    ):
        pass


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_caller(stop, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "tests.flower.sites"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as caller:
        assert caller.stdout.readline() == b"running\n"
        started = psutil.Process(caller.pid).children(recursive=True)
        had_folder = any(tmp_path.iterdir())
        os.killpg(caller.pid, stop)  # as a terminal does
    assert (
        len(started) == 4
    )  # the reaper, the SuperLink, the site and a worker that ignores SIGTERM
    assert not survivors(started)
    assert had_folder
    assert not any(tmp_path.iterdir())
