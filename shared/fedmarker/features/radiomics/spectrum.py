"""The maximal correlation coefficient (MCC) of a symmetric co-occurrence matrix.

It is the second largest magnitude among the eigenvalues of p(i, j) / sqrt(p(i) p(j)). That matrix
is symmetric, so Householder reduction and bisection find it, with no BLAS and none of its threads.
"""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel, simd_kernel

EPSILON = float(np.spacing(1))
_PROBES = 16
_ROUNDS = 9  # narrows [0, 1] to 16 ** -9, or 1.5e-11


@simd_kernel
def maximal_correlation(joint: np.ndarray, marginal: np.ndarray) -> float:
    n = len(marginal)
    matrix = np.empty((n, n))
    for a in range(n):
        for b in range(a + 1):
            matrix[a, b] = joint[a, b] / math.sqrt(marginal[a] * marginal[b] + EPSILON)

    # Reduce the lower triangle to tridiagonal form, from the last row up.
    diagonal, coupling = np.empty(n), np.zeros(n)
    v, w = np.empty(n), np.empty(n)
    for m in range(n - 1, -1, -1):
        diagonal[m] = matrix[m, m]
        square = 0.0
        for k in range(m):
            v[k] = matrix[m, k]
            w[k] = 0.0
            square += v[k] * v[k]
        coupling[m] = square
        if m < 2 or square < 1e-40:
            continue
        norm = math.copysign(math.sqrt(square), v[m - 1])
        scale = 1 / (square + norm * v[m - 1])
        v[m - 1] += norm
        for a in range(m):
            va, dot = v[a], matrix[a, a] * v[a]
            for b in range(a):
                dot += matrix[a, b] * v[b]
                w[b] += matrix[a, b] * va
            w[a] += dot
        along = 0.0
        for k in range(m):
            along += v[k] * w[k]
        for k in range(m):
            w[k] = scale * (w[k] - 0.5 * scale * along * v[k])
        for a in range(m):
            va, wa = v[a], w[a]
            for b in range(a + 1):
                matrix[a, b] -= va * w[b] + wa * v[b]
    return _second_magnitude(diagonal, coupling)


@kernel
def _second_magnitude(diagonal: np.ndarray, coupling: np.ndarray) -> float:
    """Search by Sturm counts, at many points at once. `coupling` is the squared off-diagonal."""
    shifts, pivots, below = np.empty(2 * _PROBES), np.empty(2 * _PROBES), np.empty(2 * _PROBES)
    low, stride = 0.0, 1.0
    for _ in range(_ROUNDS):
        stride /= _PROBES
        for k in range(_PROBES):
            shifts[k] = low + (k + 1) * stride
            shifts[_PROBES + k] = -shifts[k]
        for k in range(len(shifts)):
            pivots[k], below[k] = 1.0, 0.0
        for i in range(len(diagonal)):
            entry, square = diagonal[i], coupling[i]
            for k in range(len(shifts)):
                pivot = entry - shifts[k] - square / pivots[k]
                pivots[k] = pivot if pivot else 1e-200
                below[k] += 1.0 if pivot < 0 else 0.0
        for k in range(_PROBES - 1):
            if len(diagonal) - below[k] + below[_PROBES + k] >= 2:
                low = shifts[k]
    return low
