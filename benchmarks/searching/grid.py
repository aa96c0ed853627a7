"""The lung-response paper's grid, and synthetic cohorts of its shape."""

import numpy as np
import pandas as pd

SELECTORS = "chsq relf mim fscr mifs gini icap jmi cife cmim disr mrmr tscr".split()  # noqa: SIM905
CLASSIFIERS = """logistic knn qda linear_svm rbf_svm xgboost mlp gaussian_process decision_tree
    naive_bayes random_forest adaboost""".split()  # noqa: SIM905


def patients(count, features, *, sites, seed=0, signal=0.0):
    """Columns x0, x1, ... that share ten factors. `signal` shifts the first five, in SDs."""
    rng = np.random.default_rng(seed)
    y = (np.arange(count) < 0.41 * count).astype(int)
    factors = rng.normal(size=(count, 10))[:, rng.integers(10, size=features)]
    x = (factors + rng.normal(size=(count, features))) / 2**0.5
    x[:, :5] += signal * y[:, None]
    site = [sites[row % len(sites)] for row in range(count)]
    return pd.DataFrame(x).add_prefix("x").assign(patient_id=range(count), site=site, y=y)


def plan(search, sites, validation, **more):
    study = {"name": "search", "sites": {"train": list(sites)}, "outcome": {"column": "y"}}
    return study | {"validation": validation, "search": search, **more}
