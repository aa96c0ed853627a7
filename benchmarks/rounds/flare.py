"""NVIDIA FLARE's simulator, in a virtual environment and a network namespace of its own.

FLARE probes outside addresses, so it runs where loopback is the only interface. Run as a module,
this file is the inside of that namespace, and refuses to be anything else.
"""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
PYTHON = BENCHMARKS.parent / "build/flare/bin/python"
# The namespace of processes takes FLARE's workers with it when it ends.
UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")
POLL_S = 0.01  # how often the server looks for results; the default is 0.2 s
FETCH_S = 0.05  # a site's pause before it asks for its next task; the default is 2 s
DEADLINE_S = 170


def flare_seconds(sites: int, cases: list[tuple[int, int]]) -> list[float]:
    """The median round for each case, which is a size in bytes and a number of rounds."""
    if not PYTHON.exists():
        sys.exit("NVIDIA FLARE is not installed. Run `make build/flare/.ready`.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "seconds.json"
        _write_job(folder / "job", {"sites": sites, "cases": cases, "out": str(out)})
        simulator = ["job", "-w", "workspace", "-n", str(sites), "-t", str(sites), "-l", "ERROR"]
        finished = subprocess.run(
            [*UNSHARE, PYTHON, "-m", __name__, *simulator],
            cwd=folder,
            env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "PYTHONPATH": str(BENCHMARKS)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=DEADLINE_S,
        )
        if not out.exists():
            sys.exit(f"NVIDIA FLARE did not finish:\n{finished.stdout[-3000:]}")
        return json.loads(out.read_text())


def _write_job(folder: Path, arguments: dict[str, object]) -> None:
    timer = {"id": "timer", "path": "rounds.flare_job.Timer", "args": arguments}
    site = {"tasks": ["update"], "executor": {"path": "rounds.flare_job.Site"}}
    files = {
        "meta.json": {"name": "rounds", "deploy_map": {"app": ["@ALL"]}},
        "app/config/config_fed_server.json": {
            "format_version": 2,
            "server": {"task_request_interval": FETCH_S},
            "workflows": [timer],
        },
        "app/config/config_fed_client.json": {
            "format_version": 2,
            "default_task_fetch_interval": FETCH_S,
            "executors": [site],
        },
    }
    shutil.copytree(Path(__file__).parent, folder / "app/custom/rounds")  # a job carries its code
    (folder / "app/config").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def require_loopback_only() -> None:
    others = [name for _, name in socket.if_nameindex() if name != "lo"]
    if others:
        sys.exit(
            f"NVIDIA FLARE must have loopback as its only interface, but {others[0]} is here. "
            "Run benchmarks/flare_round.py, which makes such a network namespace."
        )


if __name__ == "__main__":
    require_loopback_only()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    runpy.run_module("nvflare.private.fed.app.simulator.simulator", run_name="__main__")
