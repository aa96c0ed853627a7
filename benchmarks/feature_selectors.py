"""The 13 ranking selectors beside a skfeature loop: CPU time on one thread, 10 folds on 157 x 233.

Ours is a whole study of 13 models, from reading the table to evaluation, with every site and the
coordinator in this process. Its classifier does no work. The peer takes minutes: `--peer-folds 1`
times it on one fold and multiplies. `--large` times mRMR alone at 4,000 x 11,844 instead.

A script here must not be called selectors.py, which would hide the standard library's module.
"""

import argparse
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from searching.peer import FEATURES, FOLDS, selections, split
from threadpoolctl import threadpool_limits

from fedmarker.federation.lockstep import Federation, drive
from fedmarker.methods.catalog import CLASSIFIERS
from fedmarker.methods.classifier import Classifier, Constant
from fedmarker.methods.filters.catalog import RANKINGS
from fedmarker.methods.filters.criteria import Mrmr
from fedmarker.methods.method import Fit
from fedmarker.methods.view import Frame, Layout, TableColumns, View

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import cohort, plan_for, run

TARGET = 20


class Prevalence(Classifier):
    async def fit(self, fit):
        return fit.then(Constant(shares=fit.class_counts / fit.patients))

    def allowance(self):
        return {}

    def describe(self):
        return "The prevalence"


def time_ours(table):
    CLASSIFIERS["prevalence"] = Prevalence
    model = {"inputs": {"columns": ["x*"]}, "classifier": "prevalence"}
    models = {name: model | {"select": [{name: FEATURES}]} for name in RANKINGS}
    # The peer fits each fold once, so no hospital fits them all again alone.
    settings = {"validation": {"folds": FOLDS}, "evaluation": {"alone": []}}
    plan = plan_for(train=table.site.unique(), models=models, **settings)
    started = time.process_time()
    results = run(plan, table).results
    assert all(len(model.features) == FEATURES for model in results.models.values())
    assert results.masked or table.site.nunique() == 1
    return time.process_time() - started, results.rounds


def time_peer(table, folds):
    started = time.process_time()
    for fold in range(folds):
        selections(*split(table, fold)[:2])
    return (time.process_time() - started) * FOLDS / folds


def large(patients=4000, columns=11_844):
    """One fit inside one site, from z-scores that are already in memory."""
    rng = np.random.default_rng(0)
    y = (np.arange(patients) % 2).astype(np.int8)
    z = rng.normal(size=(patients, columns))
    z[:, :50] += (y[:, None] - 0.5) / 2
    frame, cut = replace(Frame.unlabelled(z, np.full(patients, "a")), labels=y), {}

    def training(view):
        if not cut:
            cut["levels"] = frame.after(view.steps[-1]).take(y >= 0)
        return cut["levels"]

    layout = Layout(inputs=TableColumns(numbers=tuple(map(str, range(columns)))))
    view, counts = View(model="m", outcome="y", layout=layout), np.bincount(y)
    fit = Fit(Federation(("a",)), view, layout.columns(), counts[None], counts, (0,), 3)
    site = SimpleNamespace(training=training)
    tracemalloc.start()
    started = time.process_time()
    drive(Mrmr().fit(fit), lambda calls: [call.task.run(site) for call in calls])
    seconds, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
    print(
        f"mRMR to 20: {seconds:.1f} s, {peak / 1e6:.0f} MB beside {z.nbytes / 1e6:.0f} MB of data"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--peer-folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1))
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    if arguments.large:
        return large()
    table = cohort(0, (60, 45, 52), features=233)
    ours = {"three sites": time_ours(table), "one site": time_ours(table.assign(site="a"))}
    theirs = time_peer(table, arguments.peer_folds)
    print(f"skfeature: {theirs:.1f} s, from {arguments.peer_folds} of {FOLDS} folds")
    for name, (seconds, rounds) in ours.items():
        print(f"{name}: {seconds:.2f} s, {rounds} rounds, {theirs / seconds:.0f}x")
    if any(theirs / seconds < TARGET for seconds, _ in ours.values()):
        sys.exit(f"The selectors are under {TARGET} times as fast as skfeature.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
