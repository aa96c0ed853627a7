"""Each classifier across sites, against its library on the pooled rows.

Run it with the classifiers' names, or without for all that have a peer. Each site is held out in
turn, and the others train at the default `min_cell` and folds. The peer gets the same prepared
inputs. It exits non-zero when a mean AUC is more than 0.02 from its peer's.
"""

import argparse
import os
import sys
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from fedmarker.features.cohort import extract_cohort
from fedmarker.files import default_cache
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.catalog import CLASSIFIERS
from fedmarker.methods.view import Frame

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(REPOSITORY), str(REPOSITORY / "benchmarks")]
from searching.peer import classifiers, scores  # noqa: E402

from tests.support import inputs, plan_for, run  # noqa: E402

DATA = Path(os.environ.get("FEDMARKER_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
TARGET = 0.02


def heart():
    table = pd.read_csv(DATA / "heart/patients.csv").replace({"chol": {0: np.nan}})
    columns = table.loc[:, "age":].add_prefix("x")
    return columns.assign(patient_id=table.patient_id, site=table.site, y=table.disease), {}


def lidc():
    table = pd.read_csv(DATA / "lidc/patients.csv").query("site != 'toshiba'").reset_index()
    cases = [
        CaseFiles(*(DATA / "lidc" / path for path in row))
        for row in table[["image", "mask"]].values
    ]
    rows = extract_cohort(cases, "wavelet", cache=default_cache(), description="Features")
    columns = pd.DataFrame(rows).add_prefix("x")
    steps = {"harmonize": "combat", "select": [{"mrmr": 20}]}
    return columns.assign(patient_id=table.patient_id, site=table.site, y=table.malignant), steps


def held_out_aucs(table, steps, peers, site, seed):
    """By classifier: ours, and the peer's."""
    models = {}
    for name in {"logistic": None} | peers:
        seeded = {"random_state": seed} if "random_state" in CLASSIFIERS[name].model_fields else {}
        models[name] = {"inputs": {"columns": ["x*"]}, **steps, "classifier": {name: seeded}}
    others = sorted(set(table.site) - {site})
    study = run(plan_for(train=others, validate=[site], models=models, seed=seed), table)
    preparation = study.models["logistic"].predictors[0].view.steps[:-1]
    frame = Frame.unlabelled(inputs(study, table, "logistic"), table.site.to_numpy(str))
    x, y, held = reduce(Frame.after, preparation, frame).values, table.y, table.site == site
    return {
        name: (
            study.results.models[name].external.auc,
            roc_auc_score(y[held], scores(peer(seed).fit(x[~held], y[~held]), x[held])),
        )
        for name, peer in peers.items()
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, peers, gaps = parser.parse_args(), classifiers(), []
    peers = {name: peers[name] for name in arguments.names or peers}
    print(f"{'':8}{'':20}{'federated':>10}{'pooled':>10}{'gap':>10}")
    for load in (heart, lidc):
        table, steps = load()
        runs = [
            held_out_aucs(table, steps, peers, site, seed)
            for site in sorted(set(table.site))
            for seed in range(arguments.seeds)
        ]
        for name in peers:
            ours, theirs = np.mean([aucs[name] for aucs in runs], axis=0)
            gaps.append(ours - theirs)
            print(
                f"{load.__name__:8}{name:20}{ours:>10.3f}{theirs:>10.3f}{gaps[-1]:>+10.3f}",
                flush=True,
            )
    if np.abs(gaps).max() > TARGET:
        sys.exit(f"A classifier is more than {TARGET} from its pooled library.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
