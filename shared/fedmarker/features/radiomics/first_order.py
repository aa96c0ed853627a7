"""Statistics of the ROI's values, without regard to position."""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel, simd_kernel


def first_order_features(
    ordered: np.ndarray, counts: np.ndarray, voxel_mm3: float, energy_shift: float
) -> np.ndarray:
    """From the values in ascending order, and the grey levels' voxel counts."""
    central, n = _central(ordered), len(ordered)
    mean = _sums(ordered, 0.0)[0] / n if ordered[0] < ordered[-1] else ordered[0]
    central_deviation = math.nan
    if len(central):
        central_deviation = _sums(central, _sums(central, 0.0)[0] / len(central))[1] / len(central)
    energy = _sums(ordered, -float(energy_shift))[2]
    sums = _sums(ordered, mean)
    return _features(ordered, counts, voxel_mm3, mean, energy, central_deviation, sums)


@kernel
def _central(ordered: np.ndarray) -> np.ndarray:
    """From the 10th to the 90th percentile."""
    first, stop = 0, len(ordered)
    p10, p90 = _quantile(ordered, 0.1), _quantile(ordered, 0.9)
    while first < stop and ordered[first] < p10:
        first += 1
    while stop > first and ordered[stop - 1] > p90:
        stop -= 1
    return ordered[first:stop]


@kernel
def _features(
    ordered: np.ndarray,
    counts: np.ndarray,
    voxel_mm3: float,
    mean: float,
    energy: float,
    central_deviation: float,
    sums: tuple[float, float, float, float, float],
) -> np.ndarray:
    n, low, high = len(ordered), ordered[0], ordered[-1]
    _, deviation, m2, m3, m4 = sums
    variance = m2 / n

    entropy = uniformity = 0.0
    for count in counts:
        entropy -= count / n * math.log2(count / n)
        uniformity += (count / n) ** 2
    return np.array(
        (
            _quantile(ordered, 0.1),
            _quantile(ordered, 0.9),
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
            central_deviation,  # RobustMeanAbsoluteDeviation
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
