"""The log-rank test and Cox's model for two groups. With sites as strata, both are sums."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from fedmarker.evaluation.auc import Z_95
from fedmarker.evaluation.survival.follow_up import FollowUp
from fedmarker.evaluation.survival.results import HazardRatio, LogRank
from fedmarker.methods.view import Floats

LOG_RANK_SUMS = 4
COX_SUMS = 3
MOST_STEPS = 12
LONGEST_STEP = 2.0
_LAST_STEP = 5e-4
"""After a step this short, the estimate and its variance are right to about its square."""


class RiskSets(NamedTuple):
    """At each time of an event, with a row for the negatives and one for the positives."""

    at_risk: Floats
    deaths: Floats

    @classmethod
    def of(cls, patients: FollowUp) -> Self:
        times = np.unique(patients.times[patients.events])
        at_risk, deaths = np.zeros((2, 2, len(times)))
        for group, own in enumerate((~patients.positive, patients.positive)):
            at_risk[group] = own.sum() - np.searchsorted(np.sort(patients.times[own]), times)
            places = np.searchsorted(times, patients.times[own & patients.events])
            deaths[group] = np.bincount(places, minlength=len(times))
        return cls(at_risk, deaths)

    def log_rank_sums(self) -> Floats:
        """The positives' observed less expected events, and its variance.

        Then for each group, whether it has an event while the other is at risk.
        """
        n, d = self.at_risk.sum(axis=0), self.deaths.sum(axis=0)
        share = self.at_risk[1] / n
        variance = d * share * (1 - share) * (n - d) / np.maximum(n - 1, 1)
        contested = (self.deaths * self.at_risk[::-1]).any(axis=1)
        return np.append([(self.deaths[1] - d * share).sum(), variance.sum()], contested)

    def cox_sums(self, log_ratio: float) -> Floats:
        """Efron's score, the information, and the information's slope."""
        tied = self.deaths.sum(axis=0).astype(int)
        time = np.repeat(np.arange(len(tied)), tied)
        gone = (np.arange(len(time)) - (np.cumsum(tied) - tied)[time]) / tied[time]
        negatives, positives = self.at_risk[:, time] - gone * self.deaths[:, time]
        share = positives / (positives + negatives * math.exp(-log_ratio))
        spread = share * (1 - share)
        score = self.deaths[1].sum() - share.sum()
        return np.array([score, spread.sum(), spread @ (1 - 2 * share)])


def log_rank(sums: Floats) -> LogRank | None:
    excess, variance = sums[:2]
    if variance <= 0:
        return None
    chi2 = excess**2 / variance
    return LogRank(chi2=chi2, p=2 * ndtr(-math.sqrt(chi2)))


def has_finite_ratio(log_rank_sums: Floats) -> bool:
    return bool(log_rank_sums[2:].all())


class CoxSearch:
    """Halley's method for the score's root, which bisects rather than leave its bracket."""

    def __init__(self) -> None:
        self.log_ratio = 0.0
        self.found: HazardRatio | None = None
        self._bracket = [-math.inf, math.inf]

    def advance(self, sums: Floats) -> None:
        """Takes the `cox_sums` at `log_ratio`."""
        score, information, slope = map(float, sums)
        newton = score / information
        step = newton / min(max(1 + newton * slope / (2 * information), 0.5), 2)
        if abs(step) < _LAST_STEP:
            root, error = self.log_ratio + step, (information + slope * step) ** -0.5
            self.found = HazardRatio(
                value=math.exp(root),
                ci=(math.exp(root - Z_95 * error), math.exp(root + Z_95 * error)),
                p=2 * ndtr(-abs(root) / error),
            )
            return
        self._bracket[score < 0] = self.log_ratio
        low, high = self._bracket
        ahead = self.log_ratio + min(max(step, -LONGEST_STEP), LONGEST_STEP)
        self.log_ratio = ahead if low < ahead < high else (low + high) / 2
