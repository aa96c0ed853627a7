"""Statistics of the ROI's values, without regard to position."""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel


@kernel
def first_order_features(
    ordered: np.ndarray, counts: np.ndarray, voxel_mm3: float, energy_shift: float
) -> np.ndarray:
    """From the values in ascending order, and the grey levels' voxel counts."""
    n = len(ordered)
    low, high = ordered[0], ordered[-1]
    p10, p90 = _quantile(ordered, 0.1), _quantile(ordered, 0.9)
    total = energy = central_total = central_count = 0.0
    for value in ordered:
        total += value
        energy += (value + energy_shift) * (value + energy_shift)
        if p10 <= value <= p90:
            central_total += value
            central_count += 1
    mean = total / n if low < high else low
    central_mean = central_total / central_count

    deviation = central_deviation = m2 = m3 = m4 = 0.0
    for value in ordered:
        d = value - mean
        deviation += abs(d)
        m2 += d * d
        m3 += d * d * d
        m4 += d * d * d * d
        if p10 <= value <= p90:
            central_deviation += abs(value - central_mean)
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
            central_deviation / central_count,  # RobustMeanAbsoluteDeviation
            math.sqrt(energy / n),
            m3 / n / variance**1.5 if variance else 0.0,  # Skewness
            energy * voxel_mm3,
            uniformity,
            variance,
        )
    )


@kernel
def _quantile(ordered: np.ndarray, share: float) -> float:
    position = (len(ordered) - 1) * share
    below = int(position)
    low, high = ordered[below], ordered[min(below + 1, len(ordered) - 1)]
    value: float = low + (high - low) * (position - below)
    return value
