"""Write this version's samples: `python -m tests.released.write_samples`.

It adds what the version's folder lacks, and replaces no file.
"""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker import __version__
from fedmarker.methods.catalog import CLASSIFIERS
from fedmarker.study.model_file import ModelFile
from fedmarker_simulation.run import simulate_study
from tests.networks.scans import scan_cohort
from tests.support import score_tables, write_study

HERE = Path(__file__).parent
OUTCOMES = {
    "y": {"column": "y", "positive": 1},
    "grade": {"column": "grade", "classes": ["low", "middle", "high"]},
}
COLUMNS = {"columns": ["x*", "sex"]}
FEW_TREES = {
    name: {"n_estimators": 3}
    for name, kind in CLASSIFIERS.items()
    if "n_estimators" in kind.model_fields
}
BINARY = {"outcomes": ["y"]}
MODELS = {
    name: {"inputs": COLUMNS, "classifier": {name: FEW_TREES.get(name)}} for name in CLASSIFIERS
} | {
    "findings": {"inputs": {"report": {"column": "report", "terms": ["spicul*"]}}, **BINARY},
    "stack": {"inputs": {"scores": ["findings"], "columns": ["x0"]}, **BINARY},
    "joint": {
        "network": {"restransnet": "small"},
        "crop": {"size": 16, "slices": 3},
        "training": {"rounds": 3},
        "inputs": COLUMNS,
        "select": [{"mrmr": 2}],
    },
}
REPORTED = {
    "radiomics": {
        "inputs": {"radiomics": "original"},
        "harmonize": {"combat": {"covariates": ["x0"]}},
        "select": [{"mrmr": 3}],
    },
    "private": {"inputs": {"radiomics": "original", **COLUMNS}, "privacy": {"epsilon": 8}},
}
"""The study whose results and site's files are kept too."""
SITE_FILES = ("audit.jsonl", "ledger.json", "keys/audit.key", "keys/audit.head")


def patients(folder):
    table, rng = scan_cohort(folder, sizes=(40, 40, 20)), np.random.default_rng(1)
    spiculated = rng.random(len(table)) < 0.2 + 0.6 * table.y
    return table.assign(
        grade=np.array(["low", "middle", "high"])[np.arange(len(table)) % 3],
        sex=rng.choice(["female", "male"], len(table)),
        report=np.where(spiculated, "A spiculated mass.", "No spiculation."),
        days=rng.integers(30, 900, len(table)),
        died=rng.integers(2, size=len(table)),
    )


def keep_patients(table, target):
    """Two of each training site, one of them with a missing number."""
    kept = table.loc[[0, 1, 40, 41]].drop(columns="fold")
    kept.loc[1, "x1"] = np.nan
    (target / "scans").mkdir(parents=True)
    for column in ("image", "mask"):
        names = [f"scans/{Path(path).name}.gz" for path in kept[column]]
        for path, name in zip(kept[column], names, strict=True):
            sitk.WriteImage(sitk.ReadImage(path), target / name)
        kept[column] = names
    kept.to_csv(target / "patients.csv", index=False)


def train(folder, table, models, **more):
    """Returns the run's folder."""
    folder.mkdir()
    plan = {"name": "sample", "sites": {"train": ["a", "b"]}, "models": models} | more
    study, data = write_study(folder, plan, table)
    simulate_study(study, data=data, out=folder / "run", synthetic=True)
    return folder / "run"


def main(scratch):
    target, table = HERE / __version__, patients(scratch)
    runs = []
    if not target.exists():
        bounds = {name: {"bounds": [-5, 5]} for name in ("x0", "x1", "x2")}
        run = train(
            scratch / "reported",
            table,
            REPORTED,
            outcome=OUTCOMES["y"],
            sites={"train": ["a", "b"], "validate": ["c"]},
            columns=bounds | {"sex": {"levels": ["female", "male"]}},
            survival={"time": "days", "event": "died"},
            validation={"folds": 3},
        )
        keep_patients(table, target)
        (target / "site" / "keys").mkdir(parents=True)
        for name in SITE_FILES:
            shutil.copyfile(run / "sites" / "a" / name, target / "site" / name)
        shutil.copyfile(run / "results.json", target / "results.json")
        runs.append(run)
    runs.append(train(scratch / "others", table, MODELS, outcomes=OUTCOMES, validation="none"))
    (target / "models").mkdir(exist_ok=True)
    for path in (path for run in runs for path in (run / "models").iterdir()):
        if not (kept := target / "models" / path.name).exists():
            shutil.copyfile(path, kept)
            options = {"site": None, "homes": [], "cache": scratch / "cache"}
            scores = score_tables(ModelFile.read(kept), target / "patients.csv", **options)
            kept.with_suffix(".json").write_text(json.dumps(dict(scores)) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["FEDMARKER_CACHE"] = f"{scratch}/cache"
        main(Path(scratch))
