"""Synthetic inputs for the commands, each at any size."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk  # noqa: N813
import yaml

from fedmarker.options import read_options
from fedmarker.study.plan import Plan
from fedmarker_client import audit
from fedmarker_client.approvals import Approvals, Terms
from fedmarker_client.home import SiteHome

SITES = [f"s{number}" for number in range(10)]
COLUMNS = {"columns": ["lab_*", "kind_*"]}
STACK = {
    "survival": {"time": "days", "event": "died"},
    "evaluation": {
        "baseline": ["lab_0", "lab_1", "kind_0", "kind_1"],
        "subgroups": {"kind_0": [], "lab_5": [0]},
    },
    "models": {
        "labs": {"inputs": {"columns": ["lab_*"]}, "select": ["lasso"]},
        "model": {"inputs": {"scores": ["labs"], "columns": ["kind_*"]}},
    },
}


def one_model(**model) -> dict:
    return {"models": {"model": model}}


def write_study(path: Path, parts: dict, train=SITES[:8], validate=SITES[8:]) -> Path:
    study = {
        "name": path.stem,
        "sites": {"train": train, "validate": validate},
        "outcome": {"column": "marker", "positive": "positive"},
    }
    path.write_text(yaml.safe_dump(study | parts, sort_keys=False))
    return path


def write_table(path: Path, patients: int, sites=SITES) -> Path:
    """30 columns of numbers, 3 % of them missing, and 10 of text."""
    rng = np.random.default_rng(0)
    labs = rng.normal(size=(patients, 30))
    risk = labs[:, :4].sum(axis=1) / 2
    labs[rng.random(labs.shape) < 0.03] = np.nan
    pd.DataFrame(labs.round(4)).add_prefix("lab_").assign(
        **{f"kind_{n}": rng.choice(list("abcd")[: 2 + n % 3], patients) for n in range(10)},
        patient_id=[f"p{number}" for number in range(patients)],
        site=np.resize(sites, patients),
        marker=np.where(risk + rng.logistic(size=patients) > 0, "positive", "negative"),
        days=np.ceil(rng.exponential(700 * np.exp(-risk / 2))),
        died=rng.integers(2, size=patients),
    ).to_csv(path, index=False)
    return path


def write_tumour(folder: Path, voxels: int, seed: int = 0, spread: float = 60) -> list[Path]:
    """A scan of noise at 1 mm, and the mask of a ball in it."""
    radius = (voxels * 3 / 4 / np.pi) ** (1 / 3)
    side = round(2 * radius) + 20
    ball = np.square(np.indices([side] * 3) - side / 2).sum(axis=0) <= radius**2
    scan = np.random.default_rng(seed).normal(40, spread, ball.shape).astype(np.int16)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / "scan.nii.gz", folder / "mask.nii.gz"]
    for array, path in zip([scan, ball.astype(np.uint8)], paths, strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(array), path)
    return paths


def offer(site: Path, study: Path) -> str:
    """Leave the plan for the steward, as a running site does, and give its hash."""
    plan = read_options(study, Plan)
    Approvals(SiteHome(site)).hold(Terms(plan=plan, peers={}))
    return plan.hash


def write_audit_log(site: Path, lines: int) -> None:
    """Sealed as `audit.record` does it, without its wait for the disk after each line."""
    home, seal = SiteHome(site), b""
    key = home.secret("audit")
    with home.audit_log.open("wb") as log:
        for number in range(lines):
            entry = {"format": audit.FORMAT, "time": "2026-01-01T00:00:00+00:00", "event": "sent"}
            entry |= {"plan": f"{number // 100:064x}", "tasks": {"sum_loss": 30}, "bytes": 4000}
            body = json.dumps(entry)[:-1].encode()
            seal = audit._seal(key, seal, body)
            log.write(body + audit._SEAL + seal + b'"}\n')
    (home.keys / "audit.head").write_bytes(seal)


def write_export(folder: Path, patients: int) -> None:
    """A folder for each patient under `export`, and `sheet.csv`."""
    rng = np.random.default_rng(0)
    positive = np.arange(patients) % 2
    ids = [f"p{number:04}" for number in range(patients)]
    for number, name in enumerate(ids):
        spread = rng.normal(60 + 5 * positive[number], 5)
        write_tumour(folder / "export" / name, rng.integers(2000, 8000), number, spread)
    sheet = pd.DataFrame({"patient_id": ids, "marker": np.where(positive, "positive", "negative")})
    sheet.to_csv(folder / "sheet.csv", index=False)
