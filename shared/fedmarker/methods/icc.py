"""ICC(2,1) of Shrout and Fleiss (1979), from sums of squares within batches.

Differences between scanners would otherwise pass for differences between patients, and make every
feature look reliable. With one batch it is their formula.
"""

import numpy as np
from numpy.typing import NDArray

from fedmarker.methods.view import Floats


def sums_of_squares(ratings: Floats, batches: NDArray[np.str_]) -> tuple[NDArray[np.int64], Floats]:
    """From patients x raters x features. Both parts add up over sites.

    The counts are of patients and batches; the sums are between patients, between raters, and left.
    """
    names, sums = np.unique(batches), np.zeros((3, ratings.shape[2]))
    for name in names:
        own = ratings[batches == name]
        own = own - own[0, 0]  # a constant becomes an exact zero
        own -= own.mean(axis=(0, 1))
        patients, raters = own.mean(axis=1, keepdims=True), own.mean(axis=0, keepdims=True)
        effects = np.broadcast_arrays(patients, raters, own - patients - raters)
        sums += [np.square(effect).sum(axis=(0, 1)) for effect in effects]
    return np.array([len(ratings), len(names)]), sums


def agreement(counts: NDArray[np.int64], sums: Floats, raters: int) -> Floats:
    """NaN for a feature that never varies."""
    patients, batches = counts
    between = sums[0] / (patients - batches)
    bias = sums[1] / (batches * (raters - 1))
    error = sums[2] / ((patients - batches) * (raters - 1))
    total = between + (raters - 1) * error + raters * (bias - error) * batches / patients
    icc: Floats = np.divide(between - error, total, np.full_like(total, np.nan), where=total > 0)
    return icc
