"""A search's nested AUC on noise, over seeds, and with a planted signal.

It exits non-zero when the mean on noise is over three standard errors from 0.5, or when the
mean with a signal is not as far above it.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.extend(map(str, Path(__file__).resolve().parents[1:3]))
from searching.grid import patients, plan

from tests.support import run

SEARCH = {
    "inputs": {"columns": ["x*"]},
    "select": [{name: [5, 15]} for name in ("fscr", "mim", "relf")],
    "resample": "smote",
    "classifier": ["knn", "naive_bayes", "rbf_svm"],
}
SET_UPS = [(157, 233, "abc", {"folds": 5}), (40, 1035, "a", {"folds": 4})]
SIGNAL = 1.5


def aucs(count, features, sites, validation, seed, signal):
    table = patients(count, features, sites=sites, seed=seed, signal=signal)
    found = run(plan(SEARCH, sites, validation, seed=seed), table).results.models["search"].search
    return found.winner_auc, found.nested_auc


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=20)
    seeds, failed = parser.parse_args().seeds, False
    for set_up in SET_UPS:
        for signal, repeats in ((0.0, seeds), (SIGNAL, max(3, seeds // 4))):
            winner, nested = np.transpose([aucs(*set_up, s, signal) for s in range(repeats)])
            error = nested.std(ddof=1) / repeats**0.5
            print(
                f"{set_up}, signal {signal} SD, {repeats} seeds: the winner's own AUC "
                f"{winner.mean():.3f}, nested {nested.mean():.3f} (SE {error:.3f})",
                flush=True,
            )
            away = (nested.mean() - 0.5) / error
            failed |= away < 3 if signal else abs(away) > 3
    if failed:
        sys.exit("The nested AUC is off 0.5 on noise, or misses the signal.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
