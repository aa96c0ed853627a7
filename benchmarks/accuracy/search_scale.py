"""Time and memory of the largest studies, with every site in one process on one thread.

Name `wide`, `grid` or `nested` to run only those.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from searching.grid import CLASSIFIERS, SELECTORS, patients, plan
from searching.timing import simulate

ROBUST_FEATURES = [233, 25, 74, 109, 30, 73, 50]
"""What the paper's seven extractors kept."""


def wide():
    study = plan(None, "abc", {"folds": 5})
    del study["search"]
    model = {
        "inputs": {"columns": ["x*"]},
        "harmonize": "combat",
        "select": [{"mrmr": 55}, "lasso"],
    }
    table = patients(4000, 11_844, sites="abc", signal=0.5)
    print(
        "4,000 x 11,844, ComBat, mRMR and LASSO:", simulate(study | {"models": {"m": model}}, table)
    )


def all_candidates(validation):
    owners = [index for index, count in enumerate(ROBUST_FEATURES) for _ in range(count)]
    table = patients(157, len(owners), sites="abc", signal=0.5)
    table = table.rename(columns={f"x{n}": f"set{owner}_{n}" for n, owner in enumerate(owners)})
    inputs = [{"columns": [f"set{index}_*"]} for index in range(len(ROBUST_FEATURES))]
    search = {"inputs": inputs, "select": SELECTORS, "resample": "smote", "classifier": CLASSIFIERS}
    run = simulate(plan(search, "abc", validation), table)
    found = run.results["models"]["search"]["search"]
    fitted = sum(candidate["auc"] is not None for candidate in found["candidates"])
    print(f"{fitted:,} of {len(found['candidates']):,} candidates, {validation}: {run}", flush=True)
    print(f"  Winner's AUC {found['winner_auc']}, nested {found['nested_auc']}")


if __name__ == "__main__":
    studies = {
        "wide": wide,
        "grid": lambda: all_candidates({"folds": None, "inner_folds": 10}),
        "nested": lambda: all_candidates({"folds": 5}),
    }
    for name in sys.argv[1:] or studies:
        studies[name]()
