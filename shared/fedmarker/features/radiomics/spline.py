"""Cubic B-spline interpolation along one axis, with mirrored ends (Unser 1999)."""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel

POLE = math.sqrt(3) - 2
HORIZON = 18
"""Terms after which ITK cuts off the prefilter's starting sum."""
ROUNDING = 2e-9
"""Bounds the difference between two orders of summing a spline of CT values."""
_STRIP = 64


@kernel
def interpolate_first_axis(volume: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Sample at these indices, and move the axis to the end: three calls cover a volume."""
    length, rows, columns = volume.shape
    lines = volume.reshape(length, rows * columns)
    result = np.empty((rows * columns, len(positions)))
    taps, weights = _taps(positions, length)
    strip = np.zeros((length, _STRIP))  # neighbouring lines, filtered side by side in cache
    sampled = np.empty(_STRIP)
    for begin in range(0, rows * columns, _STRIP):
        width = min(_STRIP, rows * columns - begin)
        for n in range(length):
            line = lines[n, begin:]
            for k in range(width):
                strip[n, k] = line[k]
        if length > 1:
            _prefilter(strip)
        for p in range(len(positions)):
            a, b, c, d = strip[taps[p, 0]], strip[taps[p, 1]], strip[taps[p, 2]], strip[taps[p, 3]]
            wa, wb, wc, wd = weights[p, 0], weights[p, 1], weights[p, 2], weights[p, 3]
            for k in range(_STRIP):
                sampled[k] = wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
            for k in range(width):
                result[np.uint64(begin + k), p] = sampled[k]
    return result.reshape(rows, columns, len(positions))


@kernel
def _taps(positions: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    taps = np.empty((len(positions), 4), np.uint64)
    weights = np.empty((len(positions), 4))
    period = max(2 * length - 2, 1)
    for p in range(len(positions)):
        below = math.floor(positions[p])
        for k in range(4):
            index = (below - 1 + k) % period
            taps[p, k] = min(index, period - index)
            t = abs(positions[p] - (below - 1 + k))
            weights[p, k] = 2 / 3 - t * t * (1 - t / 2) if t < 1 else (2 - t) ** 3 / 6
    return taps, weights


@kernel
def _prefilter(strip: np.ndarray) -> None:
    """Turn each column of samples into spline coefficients, in place."""
    length = len(strip)
    period = 2 * length - 2
    power = 1.0
    start = np.zeros(_STRIP)
    for n in range(HORIZON if length > HORIZON else period):
        row = strip[min(n, period - n)]
        for k in range(_STRIP):
            start[k] += power * row[k]
        power *= POLE
    gain = 6.0 if length > HORIZON else 6.0 / (1 - power)
    for k in range(_STRIP):
        strip[0, k] = gain * start[k]
    for n in range(1, length):
        row, before = strip[n], strip[n - 1]
        for k in range(_STRIP):
            row[k] = 6.0 * row[k] + POLE * before[k]
    row, before = strip[length - 1], strip[length - 2]
    for k in range(_STRIP):
        row[k] = POLE / (POLE * POLE - 1) * (POLE * before[k] + row[k])
    for n in range(length - 2, -1, -1):
        row, after = strip[n], strip[n + 1]
        for k in range(_STRIP):
            row[k] = POLE * (after[k] - row[k])


@kernel
def lands_on_whole_number(values: np.ndarray, ignored: np.ndarray) -> bool:
    flat, skip = values.ravel(), ignored.ravel()
    hits = 0
    for i in range(len(flat)):
        hits += (abs(flat[i] - np.rint(flat[i])) < ROUNDING) & (not skip[i])
    return hits > 0
