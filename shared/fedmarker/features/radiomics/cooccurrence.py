"""GLCM: pairs of neighbouring grey levels, symmetric, averaged over the directions with pairs."""

import math

import numpy as np

from fedmarker.features.radiomics.jit import kernel
from fedmarker.features.radiomics.levels import Levels
from fedmarker.features.radiomics.matrices import count_pairs
from fedmarker.features.radiomics.spectrum import maximal_correlation

EPSILON = float(np.spacing(1))
_IMC2, _MCC = 14, 19


def glcm_features(levels: Levels) -> np.ndarray:
    rows = []
    layout = levels.layout
    for counts in count_pairs(levels.ranks, layout.voxels, layout.steps, len(levels.greys)):
        joint, marginal, greys = _probabilities(counts, levels.greys)
        if len(greys):
            row = _statistics(joint, marginal, greys, int(levels.greys[-1]))
            row[_MCC] = maximal_correlation(joint, marginal) if len(levels.greys) > 1 else 1
            rows.append(row)
    if not rows:
        return np.array([np.nan])
    table = np.array(rows)
    mean: np.ndarray = table.sum(axis=0) / len(rows)
    if math.isnan(mean[_IMC2]):
        # PyRadiomics leaves out a direction whose mutual information rounds to below zero.
        defined = table[~np.isnan(table[:, _IMC2]), _IMC2]
        mean[_IMC2] = defined.mean() if defined.size else 0
    return mean


@kernel
def _probabilities(
    counts: np.ndarray, greys: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Joint and marginal probabilities, over the grey levels that take part in a pair."""
    used = np.empty(len(greys), np.uint64)
    n = total = 0
    for i in range(1, len(counts)):
        pairs = 0
        for j in range(1, len(counts)):
            pairs += counts[i, j] + counts[j, i]
        if pairs:
            used[n] = i
            n += 1
            total += pairs
    joint, marginal, used_greys = np.empty((n, n)), np.zeros(n), np.empty(n)
    for a in range(n):
        used_greys[a] = greys[np.int64(used[a]) - 1]
        for b in range(n):
            joint[a, b] = (counts[used[a], used[b]] + counts[used[b], used[a]]) / total
        for b in range(n):
            marginal[b] += joint[a, b]
    return joint, marginal, used_greys


@kernel
def _statistics(joint: np.ndarray, marginal: np.ndarray, greys: np.ndarray, top: int) -> np.ndarray:
    """The features of one direction, but for MCC. `top` is the ROI's highest grey level."""
    by_sum, by_gap = np.zeros(2 * top + 1), np.zeros(top)
    mean = variance = hx = 0.0
    for a in range(len(greys)):
        mean += marginal[a] * greys[a]
        hx -= marginal[a] * math.log2(marginal[a])
    autocorrelation = covariance = energy = hxy = peak = 0.0
    for a in range(len(greys)):
        variance += marginal[a] * (greys[a] - mean) ** 2
        for b in range(a + 1):
            p = joint[a, b]
            if p:
                both = p if a == b else 2 * p
                by_sum[np.uint64(greys[a] + greys[b])] += both
                by_gap[np.uint64(greys[a] - greys[b])] += both
                autocorrelation += both * greys[a] * greys[b]
                covariance += both * (greys[a] - mean) * (greys[b] - mean)
                energy += both * p
                hxy -= both * math.log2(p)
                peak = max(peak, p)

    tendency = shade = prominence = sum_entropy = 0.0
    for k in range(len(by_sum)):
        if by_sum[k]:
            p, d = by_sum[k], k - 2 * mean
            tendency += p * d**2
            shade += p * d**3
            prominence += p * d**4
            sum_entropy -= p * math.log2(p)

    gap_mean = gap_variance = gap_entropy = contrast = 0.0
    inverse = moment = moment_normalized = inverse_normalized = inverse_variance = 0.0
    for k in range(top):
        gap_mean += by_gap[k] * k
    for k in range(top):
        if by_gap[k]:
            p = by_gap[k]
            contrast += p * k * k
            gap_variance += p * (k - gap_mean) ** 2
            gap_entropy -= p * math.log2(p)
            inverse += p / (1 + k)
            moment += p / (1 + k * k)
            moment_normalized += p / (1 + (k / top) ** 2)
            inverse_normalized += p / (1 + k / top)
            inverse_variance += p / (k * k) if k else 0.0

    information = 2 * hx - hxy
    if information < 1e-12:
        information = _rounded_information(joint, marginal)
    correlation = covariance / variance if variance else 1.0
    imc1 = -information / hx if hx else 0.0
    imc2 = np.sqrt(1 - math.exp(-2 * information))
    return np.array(
        (
            *(autocorrelation, prominence, shade, tendency, contrast, correlation),
            *(gap_mean, gap_entropy, gap_variance),
            *(inverse, moment, moment_normalized, inverse_normalized, imc1, imc2, inverse_variance),
            *(mean, energy, hxy, 0.0, peak, 2 * mean, sum_entropy, variance),
        )
    )


@kernel
def _rounded_information(joint: np.ndarray, marginal: np.ndarray) -> float:
    """Mutual information as PyRadiomics sums it. Near zero, rounding decides its sign."""
    independent = observed = 0.0
    for a in range(len(marginal)):
        for b in range(len(marginal)):
            product = marginal[a] * marginal[b]
            independent -= product * math.log2(product + EPSILON)
            observed -= joint[a, b] * math.log2(joint[a, b] + EPSILON)
    return independent - observed
