"""The work of a round, the same for every system. It needs only NumPy.

The coordinator sends float32 weights, each site returns an update of that size, and the coordinator
adds the updates up. An empty round has no weights.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]
Round = Callable[[Weights], NDArray[np.floating]]
"""Takes the weights to the sites, and returns the total of their updates."""

NETWORK_BYTES = 45_000_000  # ResNet-18


def update(weights: Weights, site: int) -> Weights:
    """It differs from site to site, so that no system can store or send one for all."""
    return weights * np.float32(1 / (site + 2))


def round_seconds(one_round: Round, size: int, sites: int) -> float:
    """Time a round on new weights of `size` bytes, and check its total."""
    weights = np.random.default_rng().random(size // 4, np.float32)
    start = time.perf_counter()
    total = one_round(weights)
    seconds = time.perf_counter() - start
    expected = sum(update(weights[::101], site) for site in range(sites))
    np.testing.assert_allclose(total[::101], expected, atol=1e-4)
    return seconds


def median_seconds(one_round: Round, size: int, sites: int, rounds: int) -> float:
    return statistics.median(round_seconds(one_round, size, sites) for _ in range(rounds))
