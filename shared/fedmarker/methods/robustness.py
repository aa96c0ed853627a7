"""Keep the image features that hold under perturbations, as the training patients show them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from pydantic import Field, field_validator

from fedmarker.errors import LocalError
from fedmarker.features.perturbed import AMOUNTS, Perturbation, Perturbed
from fedmarker.features.sources import Part, Source
from fedmarker.federation.lockstep import together
from fedmarker.federation.task import Allowance, Sums
from fedmarker.methods import majority
from fedmarker.methods.icc import agreement, sums_of_squares
from fedmarker.methods.method import Fit, Method
from fedmarker.methods.view import FittingSum, Floats, Frame, Split
from fedmarker.study.patients import Extracted, stacked

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Trial = Perturbation | Literal["retest"]


class RatingSums(FittingSum):
    kind = "rating_sums"
    releases = (
        "For each image feature, its sums of squares between the training patients and between "
        "their perturbed or repeated scans."
    )
    perturbations: tuple[Perturbation, ...]
    trial: Trial

    def run(self, site: "SiteData") -> Sums:
        assert self.view.layout.source
        parts, extracted = self.view.layout.source.feature_parts(), site.patients.extracted
        ratings = np.concatenate([self._ratings(part, extracted) for part in parts], axis=2)
        frame = replace(site.frame(self.view.with_steps()), values=ratings)
        rated = frame.training & np.isfinite(ratings).all(axis=(1, 2))
        # Two splits' sums differ by one fold's, so a fold with few rated patients is left out.
        least = site.plan.min_cell if len(site.plan.sites.train) > 1 else 1
        enough = np.bincount(frame.folds, rated)[frame.folds] >= least
        return self.over(frame.take(rated & enough))

    def over(self, frame: Frame) -> Sums:
        return sums_of_squares(frame.values, frame.batches)

    def _ratings(self, part: Part, extracted: Extracted) -> Floats:
        """Patients x raters x features."""
        if self.trial == "retest":
            scans = [stacked(part.extractor, extracted[each]) for each in (part, _retest(part))]
            return np.stack(scans, axis=1)
        perturbed = Perturbed(of=part.extractor, perturbations=self.perturbations)
        rows = stacked(perturbed, extracted[Part(perturbed, part.phase, needed=False)])
        variants = rows.reshape(len(rows), -1, len(part.extractor.names()))
        return variants[:, perturbed.raters(self.trial)]


def _retest(part: Part) -> Part:
    return Part(part.extractor, f"{part.phase}_retest" if part.phase else "retest", needed=False)


class Robustness(Method):
    shorthand = "icc"
    icc: float = Field(0.75, ge=-1, lt=1)
    """A feature stays if its ICC is above this in every trial."""
    perturbations: tuple[Perturbation, ...] = get_args(Perturbation)
    retest: Literal["report", "filter", "none"] = "report"
    zero_mad: bool = True

    def parts(self, source: Source) -> list[Part]:
        parts = []
        for part in source.feature_parts():
            perturbed = Perturbed(of=part.extractor, perturbations=self.perturbations)
            parts += [Part(perturbed, part.phase, needed=False)] * bool(self.perturbations)
            parts += [_retest(part)] * (self.retest != "none")
        return parts

    def check(self, source: Source | None) -> None:
        if not source:
            raise ValueError("`robustness` is for image features; drop it")
        if source.ultrasound and self.perturbations:
            raise ValueError("perturbations are for CT; write `robustness: {perturbations: []}`")

    async def fit(self, fit: Fit) -> Fit:
        assert fit.view.layout.source
        names, final = fit.view.layout.source.names, fit.view.split == Split()
        retest = self.retest == "filter" or (self.retest == "report" and final)
        trials: list[Trial] = [*self.perturbations]
        if retest:
            trials.append("retest")
        measured = zip(trials, await together(self._icc(fit, t) for t in trials), strict=True)
        found = {t: dict(zip(names, icc.tolist(), strict=True)) for t, icc in measured if len(icc)}
        for trial in trials:
            if trial not in found and (trial != "retest" or self.retest == "filter"):
                raise _unrated(fit, trial)
        for trial, icc in found.items():
            if trial != "retest" or self.retest == "filter":
                weak = [c.role == "image" and not icc[c.name] > self.icc for c in fit.columns]
                fit = fit.drop(np.array(weak, bool), f"ICC of {self.icc:g} or less ({trial})")
        if self.zero_mad:
            image = np.array([column.role == "image" for column in fit.columns], bool)
            fit = fit.drop(image & await majority.has_zero_mad(fit), "zero MAD")
        return fit.found(icc=found)

    async def _icc(self, fit: Fit, trial: Trial) -> Floats:
        """Empty if too few patients could be rated."""
        task = RatingSums(view=fit.view, perturbations=self.perturbations, trial=trial)
        counts, sums = await fit.federation.sum(task)
        if counts[0] < max(fit.min_cell, counts[1] + 1):
            return np.empty(0)
        return agreement(counts, sums, 2 if trial == "retest" else len(AMOUNTS[trial]))

    def allowance(self) -> Allowance:
        trials = len(self.perturbations) + (self.retest != "none")
        return {RatingSums: trials, **(majority.ALLOWANCE if self.zero_mad else {})}

    def describe(self) -> str:
        words = {"slice_spacing": "thicker slices", "rotation": "rotation", "roi": "ROI changes"}
        trials = [words[p] for p in self.perturbations] + ["retest"] * (self.retest == "filter")
        tests = [f"an ICC(2,1) above {self.icc:g} under {', '.join(trials)}"] * bool(trials)
        tests += ["a median absolute deviation above zero"] * self.zero_mad
        return (
            f"Image features kept if they have {' and '.join(tests)}" if tests else "ICC reported"
        )

    @field_validator("perturbations")
    @classmethod
    def _in_order(cls, chosen: tuple[Perturbation, ...]) -> tuple[Perturbation, ...]:
        return tuple(kind for kind in AMOUNTS if kind in chosen)


def _unrated(fit: Fit, trial: Trial) -> LocalError:
    cause = {
        "retest": "usable `image_retest` and `mask_retest`. Add more, or write `retest: report`",
        "slice_spacing": "slices under 5 mm. Leave `slice_spacing` out of `perturbations`",
    }.get(trial, f"an ROI that outlasts it. Leave `{trial}` out of `perturbations`")
    where = f" without site {fit.view.split.site}" if fit.view.split.site else ""
    return LocalError(
        "unrated",
        f"Model {fit.view.model} has no ICC for `{trial}`{where}: too few training patients "
        f"(a site counts folds with {fit.min_cell} or more) have {cause}.",
    )
