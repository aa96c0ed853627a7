"""Small studies for tests, run through real nodes, the wire format and the gate."""

import subprocess
import sys
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from fedmarker.federation.envelope import Request
from fedmarker.federation.rounds import Rounds
from fedmarker.federation.wire import decode
from fedmarker.methods.view import Frame
from fedmarker.study.pipeline import run_study
from fedmarker.study.plan import Plan
from fedmarker_client.prediction import score_rows, table_scorers
from fedmarker_simulation.engines.embedded import EmbeddedTransport
from fedmarker_simulation.sites import set_up_sites

COMMAND = Path(sys.executable).with_name("fedmarker")


def fedmarker(*arguments, check=True, cwd=None):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done


def cohort(seed, sizes=(60, 45, 50), features=8, signal=1.0):
    """Correlated columns x0, x1, ... with site effects, an outcome y and a fixed fold."""
    rng = np.random.default_rng(seed)
    mixing = np.eye(features) + rng.normal(size=(features, features)) / np.sqrt(features)
    tables = []
    for index, size in enumerate(sizes):
        y = np.arange(size) % 2
        x = rng.normal(size=(size, features))
        x[:, :3] += signal * y[:, None]
        x = x @ mixing * rng.uniform(0.7, 1.5, features) + rng.normal(size=features) / 2
        table = pd.DataFrame(x).add_prefix("x")
        site = "abcdefghij"[index]
        ids = [f"{site}-{row:04}" for row in range(size)]
        fold = np.arange(size) // 2 % 5 + 1
        tables.append(table.assign(patient_id=ids, site=site, y=y, fold=fold))
    return pd.concat(tables, ignore_index=True)


def plan_for(model=None, *, train="abc", validate="", **more):
    return {
        "name": "test",
        "sites": {"train": list(train), "validate": list(validate)},
        "outcome": {"column": "y", "positive": 1},
        "models": {"m": {"inputs": {"columns": ["x*"]}, **(model or {})}},
        **more,
    }


def write_study(folder, plan, table):
    """Returns the study file and the patient table."""
    (folder / "study.yaml").write_text(yaml.safe_dump(plan, sort_keys=False))
    table.to_csv(folder / "patients.csv", index=False)
    return folder / "study.yaml", folder / "patients.csv"


class Recorder(EmbeddedTransport):
    """Keeps every message."""

    def __init__(self, homes):
        super().__init__(homes)
        self.rounds = []

    def exchange(self, requests):
        replies = super().exchange(requests)
        self.rounds.append((dict(requests), dict(replies)))
        return replies

    def tasks(self, site):
        sent = (requests[site] for requests, _ in self.rounds if site in requests)
        return [task for request in sent for task in decode(request, Request).tasks]


def federate(folder, plan, table):
    """Returns the parsed plan and a transport to its sites, whose folders are in `sites`."""
    parsed = Plan.model_validate(plan)
    homes = set_up_sites(parsed, write_study(folder, plan, table)[1], folder / "sites")
    return parsed, Recorder(homes)


def run_recorded(plan, table):
    with TemporaryDirectory() as folder:
        parsed, transport = federate(Path(folder), plan, table)
        return run_study(parsed, Rounds(transport, parsed.hash, run="0" * 32)), transport


def run(plan, table):
    return run_recorded(plan, table)[0]


def score_tables(model, data, **options):
    sites = table_scorers(model, data, **options)
    return [(row[0], row[1:]) for ids, scorer in sites for row in score_rows(ids, scorer)]


def inputs(study, table, model="m"):
    layout = study.models[model].predictors[0].view.layout
    return table[[*layout.inputs.numbers, *layout.covariates.numbers]].to_numpy(float)


def transform(study, table, model="m", *, through=None, batches=None):
    """The table's rows after the saved model's steps, up to the first of the class `through`."""
    steps = list(study.models[model].predictors[0].view.steps)
    if through:
        steps = steps[: [type(step) for step in steps].index(through) + 1]
    batches = table["site"] if batches is None else batches
    frame = Frame.unlabelled(inputs(study, table, model), batches.to_numpy(str))
    return reduce(Frame.after, steps, frame).values
