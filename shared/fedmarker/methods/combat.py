"""ComBat in one round. The coordinator needs totals only; each site estimates its own batches."""

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import FedmarkerError
from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.batch_effect import BatchEffect, estimate_effect
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.scale import is_constant
from fedmarker.methods.view import FittingSum, Floats, Frame, Step
from fedmarker.tables.rows import name_key

MIN_TO_ADAPT = 10
"""A new batch with fewer patients is scored unharmonized: its mean would be mostly its cases'."""


class CombatSums(FittingSum):
    kind = "combat_sums"
    releases = (
        "For ComBat, each feature's sum, its sum of squares and its products with the covariates, "
        "over the training patients."
    )
    features: Array
    covariates: Array
    reference: str | None

    def over(self, frame: Frame) -> Sums:
        y, x = (frame.values.take(own, axis=1) for own in (self.features, self.covariates))
        # The target is the patients whose mean and variance all batches are brought to.
        target = _rows((frame.batches == self.reference) | (self.reference is None))
        x_sum, y_sum = x[target].sum(axis=0), y[target].sum(axis=0)
        batches = np.unique(frame.batches)
        for batch in batches:
            rows = _rows(frame.batches == batch)
            y[rows] -= y[rows].mean(axis=0)
            x[rows] -= x[rows].mean(axis=0)
        y_target, x_target = y[target], x[target]
        return (
            np.array([len(batches), len(y_target)]),
            x.T @ x,
            x.T @ y,
            x_sum,
            y_sum,
            x_target.T @ x_target,
            x_target.T @ y_target,
            np.square(y_target).sum(axis=0),
        )


class Harmonize(Step):
    kind = "combat"
    features: Array
    covariates: Array
    intercept: Array
    slopes: Array
    sd: Array
    unchanged: str | None
    """The reference batch."""
    one_batch: bool
    """The training patients were one batch, which is then the reference."""
    known: dict[str, BatchEffect] = {}  # noqa: RUF012
    adapt: bool = True
    """Whether a new batch estimates its own effect, from its scans and without their labels."""

    def effects(self, frame: Frame) -> dict[str, BatchEffect]:
        """The effect of each of the frame's batches, but for those that cannot have one."""
        return self._effects(frame, self._residuals(frame, self._expected(frame)))

    def _effects(self, frame: Frame, residuals: Floats) -> dict[str, BatchEffect]:
        effects = {}
        for batch in map(str, np.unique(frame.batches)):
            rows = frame.batches == batch
            training = rows & frame.training
            if batch in self.known:
                effects[batch] = self.known[batch]
            elif batch == self.unchanged or (self.one_batch and training.any()):
                effects[batch] = BatchEffect(shift=0 * self.sd, scale=np.ones_like(self.sd))
            elif training.sum() > 1:
                effects[batch] = estimate_effect(residuals[training] / self.sd)
            elif self.adapt and not frame.training.any() and rows.sum() >= MIN_TO_ADAPT:
                effects[batch] = estimate_effect(residuals[rows] / self.sd)
        return effects

    def apply(self, frame: Frame) -> Floats:
        expected = self._expected(frame)
        harmonized = self._residuals(frame, expected)
        for batch, effect in self._effects(frame, harmonized).items():
            rows = _rows(frame.batches == batch)
            harmonized[rows] -= effect.shift * self.sd
            harmonized[rows] /= effect.scale
        harmonized += expected
        if np.array_equal(self.features, np.arange(frame.values.shape[1])):
            return harmonized
        values = frame.values.copy()
        values[:, self.features] = harmonized
        return values

    def _residuals(self, frame: Frame, expected: Floats) -> Floats:
        residuals: Floats = frame.values.take(self.features, axis=1) - expected
        return residuals

    def _expected(self, frame: Frame) -> Floats:
        if not len(self.covariates):
            return self.intercept
        expected: Floats = self.intercept + frame.values[:, self.covariates] @ self.slopes
        return expected


class Combat(Method):
    covariates: tuple[str, ...] = ()
    """Columns whose effect on the features is kept."""
    reference: str | None = None
    """The training site, or `site/scanner`, that the others are brought to."""
    batch: str | None = None
    """The column that names each patient's scanner. Without it, a site is one batch."""

    def refers_to(self, site: str) -> bool:
        """Whether the reference is this site, or one of its scanners."""
        return f"{self.reference}/".startswith(f"{site}/") and self.reference is not None

    async def fit(self, fit: Fit) -> Fit:
        features, covariates = harmonized_columns(fit), _having(fit, "covariate")
        task = CombatSums(
            view=fit.view, features=features, covariates=covariates, reference=self.reference
        )
        (batches, n), xx, xy, x_sum, y_sum, *target = await fit.federation.sum(task)
        if not n:
            raise FedmarkerError(
                f"ComBat's reference {self.reference!r} has no training patients. "
                "Name a training site, or `site/scanner` (in lower case) with a batch column."
            )
        spread = np.sqrt(np.diag(xx))[:, None]
        spread[is_constant(spread[:, 0] / np.sqrt(n), x_sum / n, n)] = np.inf
        inverse = np.linalg.pinv(xx / spread / spread.T, rtol=1e-10, hermitian=True)
        slopes = inverse @ (xy / spread) / spread
        xx, xy, yy = target
        residual = yy - (slopes * (2 * xy - xx @ slopes)).sum(axis=0)
        sd = np.sqrt(np.maximum(residual, 0) / n)

        varies = ~is_constant(sd, y_sum / n, n) & (residual > 1e-12 * yy)
        unusable = np.isin(np.arange(len(fit.columns)), features[~varies])
        fit = fit.drop(unusable, "no variance left for ComBat within the batches")
        step = Harmonize(
            features=harmonized_columns(fit),
            covariates=_having(fit, "covariate"),
            intercept=((y_sum - x_sum @ slopes) / n)[varies],
            slopes=slopes[:, varies],
            sd=sd[varies],
            unchanged=self.reference,
            one_batch=bool(batches == 1),
        )
        if len(step.features):
            fit = fit.then(step)
        return fit.keep(_having(fit, "image", "number", "level")) if len(covariates) else fit

    def allowance(self) -> Allowance:
        return {CombatSums: 1}

    def describe(self) -> str:
        text = f"ComBat by {f'site and {self.batch}' if self.batch else 'site'}"
        if self.covariates:
            text += f", keeping the effect of {', '.join(self.covariates)}"
        return text + (f", towards {self.reference}" if self.reference else "")


def harmonized_columns(fit: Fit) -> Array:
    """The image features; without any, the numeric inputs that are not also covariates."""
    layout = fit.view.layout
    kept = set(map(name_key, layout.covariates.numbers))
    candidates = _having(fit, "image" if layout.source else "number")
    return candidates[[name_key(fit.columns[index].name) not in kept for index in candidates]]


def _rows(marks: NDArray[np.bool_]) -> NDArray[np.bool_] | slice:
    """A slice where that will do, since it copies nothing."""
    return slice(None) if marks.all() else marks


def _having(fit: Fit, *roles: str) -> Array:
    return np.flatnonzero([column.role in roles for column in fit.columns]).astype(np.int32)
