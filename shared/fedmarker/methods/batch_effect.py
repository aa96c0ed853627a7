"""One batch's shift and scale by parametric empirical Bayes (Johnson, Li and Rabinovic 2007)."""

import numpy as np

from fedmarker.federation.wire import Array, Message
from fedmarker.methods.view import Floats

_CONVERGED = 1e-4
_MAX_ITERATIONS = 1000
_NO_SPREAD = 1e-20


class BatchEffect(Message):
    """In units of the pooled SD."""

    shift: Array
    scale: Array


def estimate_effect(standardized: Floats) -> BatchEffect:
    """From the batch's standardized rows, of which there are at least two."""
    patients, features = standardized.shape
    mean = standardized.mean(axis=0)
    variance = standardized.var(axis=0, ddof=1)
    # The priors are taken across features, so a lone feature, or copies of one, has none.
    if features == 1 or variance.var() < _NO_SPREAD:
        return BatchEffect(shift=mean, scale=np.sqrt(np.where(variance > _NO_SPREAD, variance, 1)))

    prior_shift, shift_spread = mean.mean(), patients * mean.var(ddof=1)
    prior_variance, variance_spread = variance.mean(), variance.var(ddof=1)
    shape = 2 + prior_variance**2 / variance_spread
    rate = prior_variance * (shape - 1)

    shift, spread = mean, np.where(variance > 0, variance, prior_variance)
    for _ in range(_MAX_ITERATIONS):
        new_shift = (shift_spread * mean + spread * prior_shift) / (shift_spread + spread)
        squares = (patients - 1) * variance + patients * (mean - new_shift) ** 2
        new_spread = (squares / 2 + rate) / (patients / 2 + shape - 1)
        # The denominators keep their sign, as in the published implementations.
        moving = (np.abs(new_shift - shift) * np.sign(shift) > _CONVERGED * np.abs(shift)) | (
            np.abs(new_spread - spread) > _CONVERGED * spread
        )
        shift, spread = new_shift, new_spread
        if not moving.any():
            break
    return BatchEffect(shift=shift, scale=np.sqrt(spread))
