"""The Rician noncentrality s of many blocks, by maximum likelihood.

Scale a block to a mean square of 1, giving u, and let t = s^2. Wherever the likelihood is flat,
2 sigma^2 = 1 - t, so the search is over t in [0, 1] alone. With z = 2 s u / (1 - t), the likelihood
falls with t where

    descent(t) = (mean(u^2 I2(z) / I0(z)) / t - 1) / (1 - t)

is positive. descent(0) = mean(u^4) / 2 - 1, and descent(1) = 1 - mean(u) is never negative. A block
with a few bright echoes can have a maximum at t = 0 and a higher one inside, so all are compared.
"""

import functools

import numpy as np
from scipy import interpolate, special

from fedmarker.features.radiomics.jit import kernel, simd_kernel

_PIECES = 1024
_PROBES = np.array([0.005, 0.02, 0.035, 0.06, 0.1, 0.16, 0.25, 0.38, 0.52, 0.66, 0.8, 0.9, 1.0])
"""Values of t that bracket the maxima. A rise too short to hold one cannot make up for the fall
before it, so they grow by ratios."""
_TOLERANCE = 1e-10


def noncentrality(envelope: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    """For each place where the block fits, indexed by its first row and column."""
    columns = np.ascontiguousarray(envelope.T, np.float64)
    return _fit_blocks(columns, block[1], block[0], *_tables()).T


@functools.cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Cubic pieces of I2(z) / I0(z) / w^2 and of log(I0(z) exp(-z) sqrt(1 + z)), over w.

    w = z / (z + 2) puts all z into [0, 1], where both are smooth.
    """
    w = np.linspace(0, 1, _PIECES + 1)[1:-1]
    z = 2 * w / (1 - w)
    curves = (
        [0.5, *(special.ive(2, z) / special.ive(0, z) / w**2), 1.0],
        [0.0, *np.log(special.i0e(z) * np.sqrt(1 + z)), -np.log(2 * np.pi) / 2],
    )
    ratio, logarithm = (interpolate.CubicSpline(np.arange(_PIECES + 1), y).c for y in curves)
    return np.ascontiguousarray(ratio), np.ascontiguousarray(logarithm)


@simd_kernel
def _look_up(table: np.ndarray, w: float) -> float:
    piece = np.uint32(min(w * _PIECES, _PIECES - 1.0))
    x = w * _PIECES - piece
    return float(
        ((table[0, piece] * x + table[1, piece]) * x + table[2, piece]) * x + table[3, piece]
    )


@simd_kernel
def _descent(u: np.ndarray, t: float, ratio: np.ndarray) -> float:
    knee = (1 - t) / np.sqrt(t)
    total = 0.0
    for i in range(len(u)):
        w = u[i] / (u[i] + knee)
        total += (u[i] * w) ** 2 * _look_up(ratio, w)
    return (total / len(u) / t - 1) / (1 - t)


@kernel
def _log_likelihood(u: np.ndarray, t: float, logarithm: np.ndarray) -> float:
    """Per sample, over that at t = 0."""
    total = 0.0
    for value in u:
        z = 2 * np.sqrt(t) * value / (1 - t)
        total += _look_up(logarithm, z / (z + 2)) + z - np.log1p(z) / 2
    return float(total / len(u) - np.log1p(-t) - 2 * t / (1 - t))


@kernel
def _root(u: np.ndarray, a: float, at_a: float, b: float, at_b: float, ratio: np.ndarray) -> float:
    """Of the descent between a and b, by the Anderson-Bjorck method."""
    for _ in range(100):
        t = min((a * at_b - b * at_a) / (at_b - at_a), 1 - _TOLERANCE)
        if abs(t - b) <= _TOLERANCE * t:
            break
        at_t = _descent(u, t, ratio)
        if (at_t < 0) == (at_b < 0):
            at_a *= 1 - at_t / at_b if abs(at_t) < abs(at_b) else 0.5
        else:
            a, at_a = b, at_b
        b, at_b = t, at_t
    return t


@kernel
def _best_share(u: np.ndarray, ratio: np.ndarray, logarithm: np.ndarray) -> float:
    """The t of the highest maximum."""
    first = fourth = 0.0
    for value in u:
        first += value
        fourth += value**4
    low, at_low = 0.0, fourth / len(u) / 2 - 1
    best = 0.0 if at_low >= 0 else -1.0
    for high in _PROBES:
        at_high = _descent(u, high, ratio) if high < 1 else max(1 - first / len(u), 0.0)
        if at_low < 0 <= at_high:
            t = _root(u, low, at_low, high, at_high, ratio)
            if best < 0 or _log_likelihood(u, t, logarithm) > _log_likelihood(u, best, logarithm):
                best = t
        low, at_low = high, at_high
    return best


@kernel
def _fit_blocks(
    image: np.ndarray, height: int, width: int, ratio: np.ndarray, logarithm: np.ndarray
) -> np.ndarray:
    fitted = np.zeros((image.shape[0] - height + 1, image.shape[1] - width + 1))
    u = np.empty(height * width)
    for row in range(fitted.shape[0]):
        for column in range(fitted.shape[1]):
            power = 0.0
            for j in range(height):
                for i in range(width):
                    u[j * width + i] = value = image[row + j, column + i]
                    power += value * value
            if power > 0:
                scale = np.sqrt(power / len(u))
                for i in range(len(u)):
                    u[i] /= scale
                fitted[row, column] = scale * np.sqrt(_best_share(u, ratio, logarithm))
    return fitted
