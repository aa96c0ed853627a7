"""A whole `fedmarker simulate` in a process of its own, on one thread."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import yaml


class Run(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_gb: float
    results: dict

    def __str__(self):
        return (
            f"{self.cpu_s:.1f} CPU s, {self.wall_s:.1f} s, {self.peak_gb:.2f} GB, "
            f"{self.results['rounds']} rounds"
        )


def simulate(plan, table):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.yaml").write_text(yaml.safe_dump(plan, sort_keys=False))
        table.to_csv(folder / "patients.csv", index=False, float_format="%.5f")
        command = [Path(sys.executable).with_name("fedmarker"), "simulate", folder / "study.yaml"]
        command += ["--data", folder / "patients.csv", "--out", folder / "run"]
        threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS")}
        start = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | threads, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The study failed.")
        results = json.loads((folder / "run/results.json").read_text())
        return Run(sum(usage[:2]), time.perf_counter() - start, usage.ru_maxrss / 1e6, results)
