"""A search as a loop over skfeature's selectors and the pooled libraries' classifiers."""

import runpy
from pathlib import Path

import numpy as np
from skfeature.function.information_theoretical_based import (
    CIFE,
    CMIM,
    DISR,
    ICAP,
    JMI,
    MIFS,
    MIM,
    MRMR,
)
from skfeature.function.similarity_based.fisher_score import fisher_score
from skfeature.function.similarity_based.reliefF import reliefF
from skfeature.function.statistical_based.chi_square import chi_square
from skfeature.function.statistical_based.gini_index import gini_index
from skfeature.function.statistical_based.t_score import t_score
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from fedmarker.methods.filters.counts import GRID
from fedmarker.methods.filters.levels import CUTS

FOLDS, FEATURES = 10, 20
FORWARD = (MIM.mim, MIFS.mifs, ICAP.icap, JMI.jmi, CIFE.cife, CMIM.cmim, DISR.disr, MRMR.mrmr)


def split(table, fold):
    """The training z-scores and labels, then the held-out ones."""
    held = np.arange(len(table)) // 2 % FOLDS == fold
    x, y = table.filter(regex="^x").to_numpy(), table.y.to_numpy()
    z = StandardScaler().fit(x[~held]).transform(x)
    return z[~held], y[~held], z[held], y[held]


def selections(z, y):
    """The columns that each of the 13 selectors keeps."""
    levels = np.digitize(z, CUTS)
    ranked = [select(levels, y, mode="index", n_selected_features=FEATURES) for select in FORWARD]
    ranked += [chi_square(levels, y, mode="index")]
    ranked += [gini_index(np.digitize(z, GRID), y, mode="index")]
    ranked += [select(z, y, mode="index") for select in (reliefF, fisher_score, t_score)]
    return [columns[:FEATURES] for columns in ranked]


def classifiers():
    """By name, from a seed to an estimator with the options that are fedmarker's defaults."""
    peers = {"logistic": lambda seed: LogisticRegression()}
    for path in sorted(Path(__file__).parents[1].glob("accuracy/peers_*.py")):
        peers |= runpy.run_path(str(path))["PEERS"]
    return peers


def scores(estimator, rows):
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(rows)
    return estimator.predict_proba(rows)[:, 1]
