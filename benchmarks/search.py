"""The 13 x 12 grid beside a skfeature and scikit-learn loop: CPU time on one thread.

Both run 10 folds on 157 x 233, and neither is nested. Ours is the whole `fedmarker simulate`, with
its start-up, every site, the winner's final fit and the report. The peer is its loop alone. It
takes minutes: `--peer-folds 1` times it on one fold and multiplies.
"""

import argparse
import sys
import time
import warnings

from searching.grid import CLASSIFIERS, SELECTORS, patients, plan
from searching.peer import FEATURES, FOLDS, classifiers, scores, selections, split
from searching.timing import simulate
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

TARGET = 2.5


def time_peer(table, folds):
    peers, started = classifiers(), time.process_time()
    for fold in range(folds):
        z, y, held, truth = split(table, fold)
        for columns in selections(z, y):
            for name in CLASSIFIERS:
                fitted = peers[name](0).fit(z[:, columns], y)
                roc_auc_score(truth, scores(fitted, held[:, columns]))
    return (time.process_time() - started) * FOLDS / folds


def time_ours(sites):
    select = [{name: FEATURES} for name in SELECTORS]
    search = {"inputs": {"columns": ["x*"]}, "select": select, "classifier": CLASSIFIERS}
    table = patients(157, 233, sites=sites, signal=0.5)
    run = simulate(plan(search, sites, {"folds": None, "inner_folds": FOLDS}), table)
    candidates = run.results["models"]["search"]["search"]["candidates"]
    assert sum(each["auc"] is not None for each in candidates) == len(SELECTORS) * len(CLASSIFIERS)
    return run


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1))
    folds = parser.parse_args().peer_folds
    ours = {"one site": time_ours("a"), "three sites": time_ours("abc")}
    theirs = time_peer(patients(157, 233, sites="a", signal=0.5), folds)
    print(f"skfeature and scikit-learn: {theirs:.1f} CPU s, from {folds} of {FOLDS} folds")
    for name, run in ours.items():
        print(f"{name}: {run}, {theirs / run.cpu_s:.1f}x")
    if any(theirs / run.cpu_s < TARGET for run in ours.values()):
        sys.exit(f"The grid is under {TARGET} times as fast as its peer.")


if __name__ == "__main__":
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        main()
