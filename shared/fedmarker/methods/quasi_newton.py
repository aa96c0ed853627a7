"""Minimise a smooth convex loss plus a penalty, from one loss and gradient per round.

No Hessian of the loss is ever asked for: a series of them gives back the patients' rows.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fedmarker.methods.view import Floats

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Penalty:
    """`l1 * |w| + l2 * w^2 / 2`, added to the loss summed over patients."""

    l1: float = 0.0
    l2: float = 0.0


class DenseCurvature:
    """Self-scaling BFGS, from an upper bound on the loss's Hessian."""

    def __init__(self, bound: Floats) -> None:
        self.matrix = bound + np.diag(np.full(len(bound), 1e-9 * bound[0, 0]))

    def learn(self, step: Floats, change: Floats) -> None:
        predicted = self.matrix @ step
        expected, seen = step @ predicted, step @ change
        if seen > _ROUNDING * expected > 0:
            # The loss flattens in every direction as the fit sharpens, not only along this step.
            self.matrix -= predicted[:, None] * (predicted / expected)
            self.matrix *= min(max(float(seen / expected), 0.5), 1)
            self.matrix += change[:, None] * (change / seen)

    def propose(self, weights: Floats, gradient: Floats, l1: Floats, l2: Floats) -> Floats:
        """The exact minimum of the quadratic model plus the penalty, by an active-set search."""
        matrix = self.matrix + np.diag(l2 + _ROUNDING * self.matrix[0, 0])
        gradient = gradient + l2 * weights
        if not l1[-1]:
            return weights - np.linalg.solve(matrix, gradient)
        point, signs = weights.copy(), np.sign(weights)
        unpenalised = l1 == 0
        for _ in range(10 * len(point)):
            # The matrices are so small that the cost is numpy's calls, so the cheapest are used.
            (free,) = np.logical_or(signs, unpenalised).nonzero()
            slope = gradient + matrix @ (point - weights)
            move = np.linalg.solve(matrix.take(free, 0).take(free, 1), -(slope + l1 * signs)[free])
            (crossing,) = (((point[free] + move) * signs[free] < 0) & (l1[free] > 0)).nonzero()
            if len(crossing):
                shares = -point[free][crossing] / move[crossing]
                point[free] += shares.min() * move
                leaving = free[crossing][shares.argmin()]
                point[leaving] = signs[leaving] = 0
                continue
            point[free] += move
            slope += matrix[:, free] @ move
            excess = np.abs(slope) - l1 * (1 + 1e-10)
            excess[free] = 0
            entering = excess.argmax()
            if excess[entering] <= 0:
                break
            signs[entering] = -np.sign(slope[entering])
        return point


class LimitedCurvature:
    """L-BFGS, for more columns than patients and no L1 penalty."""

    def __init__(self, bound: float) -> None:
        self.bound = bound
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=100)

    def learn(self, step: Floats, change: Floats) -> None:
        if step @ change > 0:
            self.pairs.append((step, change))

    def propose(self, weights: Floats, gradient: Floats, l1: Floats, l2: Floats) -> Floats:
        pairs = [(step, change + l2 * step) for step, change in self.pairs]
        direction = gradient + l2 * weights
        shares = []
        for step, change in reversed(pairs):
            shares.append(step @ direction / (step @ change))
            direction -= shares[-1] * change
        if pairs:
            step, change = pairs[-1]
            direction *= step @ step / (step @ change)
        else:
            direction /= self.bound
        for (step, change), share in zip(pairs, reversed(shares), strict=True):
            direction += (share - change @ direction / (step @ change)) * step
        return weights - direction


class Descent:
    """One problem. Evaluate the loss at `trial`, `observe` it, and repeat."""

    def __init__(
        self,
        start: Floats,
        penalty: Penalty,
        curvature: DenseCurvature | LimitedCurvature,
        intercepts: int = 1,
    ) -> None:
        """The first `intercepts` weights are not penalised."""
        penalised = 1.0 * (np.arange(len(start)) >= intercepts)
        self._l1, self._l2 = penalty.l1 * penalised, penalty.l2 * penalised
        self._curvature = curvature
        self.objective = np.inf
        self._gradient: Floats | None = None
        self._reach = 1.0
        self.weights = self.trial = start
        self.residual = np.inf
        """The largest slope that still leads downhill: 0 at the minimum."""

    def observe(self, loss: float, gradient: Floats) -> None:
        trial = self.trial
        if self._gradient is not None:
            self._curvature.learn(trial - self.weights, gradient - self._gradient)
        objective = loss + self._l1 @ np.abs(trial) + self._l2 @ trial**2 / 2
        if self._gradient is None or objective <= self.objective * (1 + _ROUNDING):
            self.weights, self.objective, self._gradient = trial, objective, gradient
            self._reach = 2.0
            slope = gradient + self._l2 * trial
            if self._l1[-1]:
                at_zero = np.maximum(np.abs(slope) - self._l1, 0)
                slope = np.where(trial == 0, at_zero, slope + self._l1 * np.sign(trial))
            self.residual = np.abs(slope).max()
        else:
            # A failed trial has corrected the curvature, so only a second one shortens the step.
            self._reach /= 2
        target = self._curvature.propose(self.weights, self._gradient, self._l1, self._l2)
        if self._reach < 1:
            target = self.weights + self._reach * (target - self.weights)
        self.trial = target
