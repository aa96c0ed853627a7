"""Imputation, ComBat and scaling for a private model, from three rounds of noised sums.

Inputs lie in [-1, 1]. Each estimate is drawn towards a public guess, the further the more noise it
has, so that a small budget gives a plain scale and no harmonization, and never a wild one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fedmarker.federation.task import Allowance, Sums
from fedmarker.federation.wire import Array
from fedmarker.methods.batch_effect import BatchEffect
from fedmarker.methods.combat import Harmonize, harmonized_columns
from fedmarker.methods.impute import Fill
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.noised import NoisedSum, Radius, clip_rows
from fedmarker.methods.noisy_count import NoisyCount, usable_counts
from fedmarker.methods.scale import Standardize
from fedmarker.methods.view import Floats, Frame

_MEAN_SD = 0.5
"""The guessed SD of a column's mean about 0. The next two are of sites about their pool."""
_SHIFT_SD = 0.1
_SCALE_SD = 0.25
_DEVIATION = 0.25
"""The guessed mean absolute deviation."""
_SD_PER_DEVIATION = (np.pi / 2) ** 0.5
_TIGHTEST = 0.4
"""The least radius for deviations, as a share of the inputs' own."""
_PRECISE = 0.005
"""The radius widens for as long as a mean's noise stays below this."""


class NoisedValues(NoisedSum):
    kind = "noised_values"
    releases = "For a private model, each input's sum and its count of missing values, with noise."
    radius: Radius

    @property
    def bound(self) -> float:
        return self.radius

    def over(self, frame: Frame) -> Sums:
        missing = np.isnan(frame.values)
        rows = np.hstack([np.where(missing, 0, frame.values), missing])
        return (clip_rows(rows, self.radius).sum(axis=0),)


class NoisedDeviations(NoisedSum):
    kind = "noised_deviations"
    releases = "For a private model, each input's summed deviations from its mean, with noise."
    weight = 2.0
    radius: Radius
    centre: Array
    own_centres: dict[str, Array]
    """In its place, for the sites that ComBat has a shift for."""

    @property
    def bound(self) -> float:
        return float(self.radius * np.sqrt(2))

    def over(self, frame: Frame) -> Sums:
        centres = [self.own_centres.get(batch, self.centre).ravel() for batch in frame.batches]
        rows = clip_rows(frame.values - np.reshape(centres, frame.values.shape), self.radius)
        return (np.hstack([rows, np.abs(rows)]).sum(axis=0),)


class _Means(NamedTuple):
    """Noised means of each column: over all patients, and each slot's difference from that."""

    pooled: Floats
    variance: Floats
    offsets: Floats
    offset_variances: Floats

    @classmethod
    def of(cls, sums: Floats, variances: Floats, counts: Floats) -> "_Means":
        total = counts.sum(axis=0)
        pooled = sums.sum(axis=0) / total
        own_variances = variances[:, None] / counts**2
        return cls(pooled, variances.sum() / total**2, sums / counts - pooled, own_variances)


def _trust(spread: Floats | float, noise_variance: Floats) -> Floats:
    """The share of a measured departure from a guess to believe, if true ones have this SD."""
    return np.square(spread) / (np.square(spread) + noise_variance)


class NoisedScaling(Method):
    combat: bool

    async def fit(self, fit: Fit) -> Fit:
        classes, variances = await fit.federation.sum(NoisyCount(view=fit.view))
        fit = replace(fit, class_counts=usable_counts(classes))
        used = variances > 0  # not a site that is left out
        counts = np.maximum(classes[used].sum(axis=1, keepdims=True), 1)
        sites = np.array(fit.federation.sites)[used].tolist() if self.combat else []
        features = harmonized_columns(fit) if self.combat else np.empty(0, np.int32)
        shift_sd = np.zeros(len(fit.columns))
        shift_sd[features] = _SHIFT_SD

        inputs = fit.view.layout.inputs
        full = (len(fit.columns) - len(inputs.level_names()) + len(inputs.categories)) ** 0.5
        totals, variances = await fit.federation.sum(NoisedValues(view=fit.view, radius=full))
        sums, missing = np.split(totals[used], 2, axis=1)
        missing = missing * [column.role == "number" for column in fit.columns]
        first = _Means.of(sums, variances[used], np.clip(counts - missing, counts / 20, counts))
        trust = _trust(_MEAN_SD, first.variance)
        mean = (trust * first.pooled).clip(-1, 1)
        centres = mean + _trust(shift_sd, first.offset_variances) * first.offsets
        fit = fit.then(Fill(means=mean))

        widest = _PRECISE * counts.sum() / np.sqrt(variances.sum())
        task = NoisedDeviations(
            view=fit.view,
            radius=full * np.clip(widest, _TIGHTEST, 2),
            centre=mean,
            own_centres=dict(zip(sites, centres, strict=False)),
        )
        totals, variances = await fit.federation.sum(task)
        sums, sizes = np.split(totals[used], 2, axis=1)
        second = _Means.of(sums + counts * centres, variances[used], counts)
        doubt = np.sqrt(trust * first.variance)
        mean = mean + _trust(doubt, second.variance) * (second.pooled - mean)
        spread = _Means.of(sizes, variances[used], counts)
        deviation = _deviation(spread)
        sd = _SD_PER_DEVIATION * deviation

        if len(features):
            shifts = _trust(shift_sd, second.offset_variances) * second.offsets / sd
            wider = _trust(_SCALE_SD * deviation, spread.offset_variances) * spread.offsets
            scales = np.maximum(1 + wider / deviation, _SCALE_SD)
            effects = map(_effect, shifts[:, features], scales[:, features])
            fit = fit.then(_harmonize(features, mean, sd, dict(zip(sites, effects, strict=True))))
        return fit.then(Standardize(mean=mean, sd=sd))

    def allowance(self) -> Allowance:
        return {NoisyCount: 1, NoisedValues: 1, NoisedDeviations: 1}

    def describe(self) -> str:
        return f"Imputation{', ComBat by site' * self.combat} and scaling from noised sums"


def _deviation(spread: _Means) -> Floats:
    """Each column's, drawn towards that of all columns, and kept away from zero."""
    believed = _trust(_DEVIATION / 2, spread.variance / len(spread.pooled)).item()
    typical = max(_DEVIATION + believed * (spread.pooled.mean() - _DEVIATION), _DEVIATION / 5)
    own = typical + _trust(typical / 2, spread.variance) * (spread.pooled - typical)
    floored: Floats = np.maximum(own, np.sqrt(spread.variance).clip(typical / 20, typical / 2))
    return floored


def _effect(shift: Floats, scale: Floats) -> BatchEffect:
    return BatchEffect(shift=shift, scale=scale)


def _harmonize(
    features: Array, mean: Floats, sd: Floats, known: dict[str, BatchEffect]
) -> Harmonize:
    return Harmonize(
        features=features,
        covariates=np.empty(0, np.int32),
        intercept=mean[features],
        slopes=np.empty((0, len(features))),
        sd=sd[features],
        unchanged=None,
        one_batch=len(known) == 1,
        known=known,
    )
