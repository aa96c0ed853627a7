"""Statistics of the ROI's values, without regard to position."""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel, simd_kernel


@kernel
def first_order_features(
    ordered: np.ndarray, counts: np.ndarray, voxel_mm3: float, energy_shift: float
) -> np.ndarray:
    """From the values in ascending order, and the grey levels' voxel counts."""
    n = len(ordered)
    low, high = ordered[0], ordered[-1]
    p10, p90 = _quantile(ordered, 0.1), _quantile(ordered, 0.9)
    first, stop = 0, n
    while first < n and ordered[first] < p10:
        first += 1
    while stop > first and ordered[stop - 1] > p90:
        stop -= 1
    central = ordered[first:stop]
    mean = _sums(ordered, 0.0)[0] / n if low < high else low
    energy = _sums(ordered, -energy_shift)[2]
    _, deviation, m2, m3, m4 = _sums(ordered, mean)
    central_deviation = _sums(central, _sums(central, 0.0)[0] / len(central))[1]
    variance = m2 / n

    entropy = uniformity = 0.0
    for count in counts:
        entropy -= count / n * math.log2(count / n)
        uniformity += (count / n) ** 2
    return np.array(
        (
            p10,
            p90,
            energy,
            entropy,
            _quantile(ordered, 0.75) - _quantile(ordered, 0.25),
            m4 / n / variance**2 if variance else 0.0,  # Kurtosis
            high,
            deviation / n,
            mean,
            _quantile(ordered, 0.5),
            low,
            high - low,
            central_deviation / len(central),  # RobustMeanAbsoluteDeviation
            math.sqrt(energy / n),
            m3 / n / variance**1.5 if variance else 0.0,  # Skewness
            energy * voxel_mm3,
            uniformity,
            variance,
        )
    )


@simd_kernel
def _sums(values: np.ndarray, centre: float) -> tuple[float, float, float, float, float]:
    """Of the deviations, their magnitudes, and their second, third and fourth powers."""
    signed = absolute = second = third = fourth = 0.0
    for i in range(len(values)):
        d = values[i] - centre
        signed += d
        absolute += abs(d)
        second += d * d
        third += d * d * d
        fourth += d * d * d * d
    return signed, absolute, second, third, fourth


@kernel
def _quantile(ordered: np.ndarray, share: float) -> float:
    position = (len(ordered) - 1) * share
    below = int(position)
    low, high = ordered[below], ordered[min(below + 1, len(ordered) - 1)]
    value: float = low + (high - low) * (position - below)
    return value
