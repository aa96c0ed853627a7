"""Every command's CPU time on one thread, on a small input and on one ten times as large.

Name `studies`, `scans`, `site` or `fixed` to run only those.
"""

import compileall
import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from commanding import inputs

from fedmarker.cli import build_app

HELP_S = 0.3
GROWTH = 15
SETTINGS = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
API = """
import sys, time
from fedmarker.features import extract
extract(*sys.argv[1:], "wavelet")
started = time.process_time()
extract(*sys.argv[1:], "wavelet")
print(time.process_time() - started)
"""

Rows = Iterator[tuple[str, float]]


def run(folder: Path, *command: object) -> str:
    env = os.environ | SETTINGS | {"FEDMARKER_CACHE": str(folder / "cache")}
    done = subprocess.run(map(str, command), cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cpu(folder: Path, words: str, *more: object) -> float:
    """The seconds of a whole `fedmarker` process, run in `folder`."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(folder, Path(sys.executable).with_name("fedmarker"), *words.split(), *more)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def studies(folder: Path, scale: int) -> Rows:
    inputs.write_table(folder / "table.csv", 3000 * scale)
    kinds = {
        "stack": inputs.STACK,
        "forest": inputs.one_model(inputs=inputs.COLUMNS, classifier={"random_forest": 10}),
        "k-NN": inputs.one_model(inputs=inputs.COLUMNS, classifier="knn"),
    }
    for name, parts in kinds.items():
        study = inputs.write_study(folder / f"{name}.yaml", parts)
        seconds = cpu(folder, f"simulate --data table.csv --out {name}", study)
        yield f"simulate, {name}: 3,000 patients", seconds
    yield "study check: 3,000 patients", cpu(folder, "study check stack.yaml --data table.csv")
    predict = "predict stack/models/model.fedmarker --out scores.csv --data"
    yield (
        "predict: 10,000 rows",
        cpu(folder, predict, inputs.write_table(folder / "many.csv", 10_000 * scale)),
    )
    few = inputs.write_table(folder / "few.csv", 3 * scale)
    yield "predict --explain: 3 rows", cpu(folder, predict, few, "--explain", "why")


def scans(folder: Path, scale: int) -> Rows:
    tumour = inputs.write_tumour(folder, 30_000 * scale)
    api = float(run(folder, sys.executable, "-c", API, *tumour))  # compiles the kernels too
    yield "features.extract, warm: 30,000 voxels", api
    yield "extract: 30,000 voxels", cpu(folder, "extract --set wavelet --out row.csv", *tumour)

    inputs.write_export(folder, 60 * scale)
    yield "site init: 60 scans", cpu(folder, "site init export --table sheet.csv --dir data/north")
    yield "site check: 60 scans", cpu(folder, "site check --dir data/north")
    model = inputs.one_model(inputs={"radiomics": "wavelet"}, select=[{"mrmr": 20}, "lasso"])
    inputs.write_study(folder / "study.yaml", model, ["north"], [])
    yield "simulate: 60 scans", cpu(folder, "simulate study.yaml --data data --out out")
    predict = "predict out/models/model.fedmarker --image scan.nii.gz --mask mask.nii.gz"
    yield "predict --image: 30,000 voxels", cpu(folder, predict)


def site(folder: Path, scale: int) -> Rows:
    table = inputs.write_table(folder / "table.csv", 3000 * scale, ["s0"])
    yield "site init: 3,000 rows", cpu(folder, "site init --dir s0 --table", table)
    study = inputs.write_study(folder / "study.yaml", inputs.STACK, ["s0"], [])
    plan = inputs.offer(folder / "s0", study)
    yield "site approve: 3,000 rows", cpu(folder, "site approve --dir s0 --yes", plan)
    inputs.write_audit_log(folder / "s0", 10_000 * scale)
    yield "site audit: 10,000 lines", cpu(folder, "site audit --dir s0")


def fixed(folder: Path) -> Rows:
    """The commands that take no input of any size."""
    for words in (
        "demo",
        "study new liver-pd1",
        "study schema",
        "coordinator init --host localhost --dir hub",
        "coordinator invite north --dir hub",
        "coordinator status --dir hub",
    ):
        yield words.partition(" --")[0], cpu(folder, words)


def command_names(command, words: str = "") -> Iterator[str]:
    yield words
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_names(inner, f"{words} {name}")


def main(folder: Path, chosen: list[str]) -> list[str]:
    """Print the table, and give the targets that were missed."""
    for package in ("shared", "client", "server", "simulation"):  # as an installer does
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    names = command_names(typer.main.get_command(build_app()))
    helps = [min(cpu(folder, words, "--help") for _ in range(2)) for words in names]
    print(f"{f'--help, the slowest of {len(helps)}':42}{max(helps):7.2f} s")
    missed = ["--help"] * (max(helps) > HELP_S)
    for label, seconds in fixed(folder) if "fixed" in chosen else ():
        print(f"{label:42}{seconds:7.2f} s", flush=True)
    print(f"\n{'':42}{'Small':>9}{'Ten-fold':>10}")
    for group in (each for each in (studies, scans, site) if each.__name__ in chosen):
        runs = []
        for scale in (1, 10):
            (own := folder / f"{group.__name__}{scale}").mkdir()
            runs.append(group(own, scale))
        for (label, small), (_, large) in zip(*runs, strict=True):
            print(f"{label:42}{small:7.2f} s{large:8.2f} s{large / small:6.1f}x", flush=True)
            missed += [label] * (large > GROWTH * small)
    return missed


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        missed = main(Path(name), sys.argv[1:] or ["fixed", "studies", "scans", "site"])
    sys.exit(f"Over the target: {'; '.join(missed)}" if missed else 0)
