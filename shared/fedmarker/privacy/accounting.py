"""Epsilon from Opacus's accountants, for adding or removing one patient."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from math import exp, isfinite, log, sqrt

from fedmarker.privacy.settings import Mechanism

_LEAST_NOISE = 1e-4
_HIGH_ORDERS = [128, 256, 512, 1024]
"""Beyond Opacus's own, which cannot show an epsilon near 0.1."""
_PRV_REACH = 5000
"""PRV's grid grows as epsilon times the root of the steps. This keeps it to a few million."""


def epsilon_of(mechanisms: Iterable[Mechanism], delta: float) -> float:
    """Of all of them together."""
    steps: Counter[tuple[float, float]] = Counter()
    for mechanism in mechanisms:
        steps[mechanism.noise, mechanism.sampling_rate] += mechanism.steps
    history = tuple(Mechanism(*kind, count) for kind, count in sorted((+steps).items()))
    return _epsilon(history, delta) if history else 0.0


def calibrate(
    mechanisms: Callable[[float], list[Mechanism]], epsilon: float, delta: float
) -> float:
    """The least noise multiplier, to 0.2 %, at which the mechanisms stay within epsilon."""
    from scipy.optimize import brentq

    def excess(log_noise: float) -> float:
        return log(max(epsilon_of(mechanisms(exp(log_noise)), delta), 1e-9) / epsilon)

    # The accountants are slow far from the answer, so start from the Gaussian approximation.
    spread = sqrt(sum(one.steps * (one.sampling_rate / one.noise) ** 2 for one in mechanisms(1.0)))
    low = high = log(max(spread * (4 / epsilon + (2 * epsilon) ** -0.5), _LEAST_NOISE))
    while excess(high) > 0:
        low, high = high, high + 0.5
    while excess(low) <= 0:
        if low < log(_LEAST_NOISE):
            return exp(low)
        low, high = low - 0.5, low
    log_noise: float = brentq(excess, low, high, xtol=1e-3)
    while excess(log_noise) > 0:
        log_noise += 1e-3
    return exp(log_noise)


@lru_cache(maxsize=1024)
def _epsilon(history: tuple[Mechanism, ...], delta: float) -> float:
    """Both accountants give upper bounds. PRV's is the tighter wherever it can be computed."""
    from opacus.accountants import PRVAccountant, RDPAccountant

    rdp, prv = RDPAccountant(), PRVAccountant()
    rdp.history = prv.history = list(history)
    with warnings.catch_warnings(action="ignore"):  # of orders at the range's end, and of log(0)
        bounds = [rdp.get_epsilon(delta, alphas=[*rdp.DEFAULT_ALPHAS, *_HIGH_ORDERS])]
        steps = sum(mechanism.steps for mechanism in history)
        if bounds[0] < 100 and (bounds[0] + 3) * sqrt(steps) < _PRV_REACH:
            with suppress(ValueError, RuntimeError):
                bounds.append(prv.get_epsilon(delta))
    return max(0.0, float(min(filter(isfinite, bounds))))
