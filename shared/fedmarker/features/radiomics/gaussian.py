"""Deriche's recursive Gaussian and its second derivative, along one axis.

Where a scan is flat, the sign of a rounding error decides a grey level. So the sums run in ITK's
order, in double precision, and each pass is stored in single precision.
"""

import functools
import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel

# Deriche (1993) fits two damped waves: (a cos(w t) + b sin(w t)) exp(l t), with t in sigmas.
_FREQUENCIES, _DECAYS = (0.6681, 2.0787), (-1.3932, -1.3732)
_BELL = (1.3530, 1.8151, -0.3531, 0.0902)
_CURVATURE = (-1.3563, 5.2318, 0.3446, -2.2355)
_ORDER = 4
_STRIP = 64


def gaussian_pass(
    volume: np.ndarray, axis: int, wanted: slice, sigma_mm: float, step_mm: float, *, second: bool
) -> np.ndarray:
    """The `wanted` part of the axis. The second derivative is per voxel, times sigma squared."""
    others = sorted({0, 1, 2} - {axis}, key=lambda other: -volume.strides[other])
    turned = np.ascontiguousarray(volume.transpose(axis, *others))
    weights = _weights(sigma_mm, step_mm, second)
    lines = _recurse(turned.reshape(len(turned), -1), weights, wanted.start, wanted.stop)
    return lines.reshape(-1, *turned.shape[1:]).transpose(np.argsort([axis, *others]))


@functools.lru_cache(maxsize=64)
def _weights(sigma_mm: float, step_mm: float, second: bool) -> np.ndarray:
    """For the forward and the backward sweep: of inputs, of outputs, and of the edge's value."""
    sigma = sigma_mm / step_mm
    (s1, s2), (c1, c2) = ([wave(w / sigma) for w in _FREQUENCIES] for wave in (math.sin, math.cos))
    e1, e2 = (math.exp(decay / sigma) for decay in _DECAYS)

    def numerator(a1: float, b1: float, a2: float, b2: float) -> np.ndarray:
        mixed = (a1 + a2) * c2 * c1 - (b1 * c2 * s1 + b2 * c1 * s2)
        return np.array(
            [
                a1 + a2,
                e2 * (b2 * s2 - (a2 + 2 * a1) * c2) + e1 * (b1 * s1 - (a1 + 2 * a2) * c1),
                mixed * (2 * e1 * e2) + (a2 * e1 * e1 + a1 * e2 * e2),
                e2 * e1 * e1 * (b2 * s2 - a2 * c2) + e1 * e2 * e2 * (b1 * s1 - a1 * c1),
            ]
        )

    feedback = np.array(
        [
            -2 * (e2 * c2 + e1 * c1),
            4 * c2 * c1 * e1 * e2 + (e1 * e1 + e2 * e2),
            -2 * c1 * e1 * e2 * e2 - 2 * c2 * e2 * e1 * e1,
            e1 * e1 * e2 * e2,
        ]
    )
    d0, d1, d2 = _moments(np.append(1, feedback))
    bell = numerator(*_BELL)
    if second:  # with as much of the bell as makes the response to a constant zero
        curve = numerator(*_CURVATURE)
        share = -(2 * _moments(curve)[0] - d0 * curve[0]) / (2 * _moments(bell)[0] - d0 * bell[0])
        n0, n1, n2 = _moments(curve) + share * _moments(bell)
        gain = (n2 * d0 * d0 - d2 * n0 * d0 - 2 * n1 * d1 * d0 + 2 * d1 * d1 * n0) / (d0 * d0 * d0)
        forward = (curve + share * bell) * (sigma_mm * sigma_mm / gain)
    else:
        forward = bell * (1 / (2 * _moments(bell)[0] / d0 - bell[0]))
    backward = np.append(forward[1:], 0) - feedback * forward[0]
    return np.array([(w, feedback, feedback * _moments(w)[0] / d0) for w in (forward, backward)])


def _moments(terms: np.ndarray) -> np.ndarray:
    """The sums of the terms times their index to the power 0, 1 and 2, from left to right."""
    return np.array([np.cumsum(terms * np.arange(len(terms)) ** p)[-1] for p in range(3)])


@kernel
def _recurse(lines: np.ndarray, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Filter each column, whose end values go on for ever."""
    length, columns = lines.shape
    result = np.empty((stop - start, columns), np.float32)
    rows = length + 2 * _ORDER
    strip, sweeps = np.zeros((rows, _STRIP)), np.zeros((2, rows, _STRIP))
    for begin in range(0, columns, _STRIP):
        width = min(_STRIP, columns - begin)
        for n in range(rows):
            line = lines[min(max(n - _ORDER, 0), length - 1), begin:]
            for k in range(width):
                strip[n, k] = line[k]
        _sweep(strip, sweeps[0], weights[0], _ORDER, 1, stop)
        _sweep(strip, sweeps[1], weights[1], _ORDER + length - 1, -1, length - start)
        for n in range(start, stop):
            line_out = result[n - start, begin:]
            for k in range(width):
                line_out[k] = sweeps[0, n + _ORDER, k] + sweeps[1, n + _ORDER, k]
    return result


@kernel
def _sweep(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, first: int, step: int, count: int
) -> None:
    for back in range(1, _ORDER + 1):
        for k in range(_STRIP):
            y[first - back * step, k] = x[first, k]
    n0, n1, n2, n3 = weights[0, 0], weights[0, 1], weights[0, 2], weights[0, 3]
    for done in range(count):
        d1, d2 = weights[1 + (done < 1), 0], weights[1 + (done < 2), 1]
        d3, d4 = weights[1 + (done < 3), 2], weights[1 + (done < 4), 3]
        at = first + done * step
        own = at + (step < 0)  # the forward sweep alone takes the voxel itself
        x0, x1, x2, x3 = x[own], x[own - step], x[own - 2 * step], x[own - 3 * step]
        y1, y2, y3, y4 = y[at - step], y[at - 2 * step], y[at - 3 * step], y[at - 4 * step]
        y0 = y[at]
        for k in range(len(y0)):
            fed = x0[k] * n0 + x1[k] * n1 + x2[k] * n2 + x3[k] * n3
            y0[k] = fed - (y1[k] * d1 + y2[k] * d2 + y3[k] * d3 + y4[k] * d4)
