"""What a site is asked about survival. Each task serves all of the plan's entries and models."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from fedmarker.errors import LocalError
from fedmarker.evaluation.survival import concordance, hazards
from fedmarker.evaluation.survival.follow_up import FollowUp, analyses, follow_ups
from fedmarker.evaluation.survival.life_table import LifeTable
from fedmarker.federation.task import Answer, SiteTask, Sums, SumTask, Task
from fedmarker.federation.wire import Array, Message

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

_FURTHEST = hazards.MOST_STEPS * hazards.LONGEST_STEP


class Followed(Message):
    """One analysis at one site."""

    n: int
    missing: int
    ranked: bool
    compared: bool
    """Whether the site adds to the C-index, and to the tests between groups."""
    table: LifeTable | None


class LifeTables(Answer):
    kind = "life_tables"
    analyses: tuple[Followed | None, ...]


class CountSurvival(SiteTask[LifeTables]):
    kind = "count_survival"
    releases = (
        "Survival: the numbers of held-out patients with and without follow-up; its mean length, "
        "rounded to 1, 2 or 5 times a power of ten; and for each model's two predicted groups, "
        "the numbers of events and of censored patients in intervals of time, merged until none is "
        "small. If the plan lets a group be one patient, every patient's time leaves."
    )

    def run(self, site: "SiteData") -> LifeTables:
        min_cell = site.plan.min_cell

        def count(patients: FollowUp, grid: tuple[float, ...]) -> Followed:
            return Followed(
                n=len(patients.times),
                missing=patients.missing,
                ranked=patients.ranks_enough(min_cell),
                compared=patients.compares_enough(min_cell),
                table=LifeTable.of(patients, grid, min_cell),
            )

        both = zip(follow_ups(site), analyses(site.plan), strict=True)
        return LifeTables(analyses=tuple(own and count(own, of.grid) for own, (of, _) in both))


class _Statistics(Task):
    releases = (
        "Survival: for each model, the sums behind the log-rank test, the Cox hazard ratio and the "
        "C-index, over the held-out patients. They depend on the order of the times alone."
    )
    log_ratios: dict[int, Annotated[float, Field(ge=-_FURTHEST, le=_FURTHEST)]]
    """By place among the `analyses`: where Cox's likelihood is taken."""
    first: bool = False
    """Whether the log-rank test's and the C-index's sums are wanted too."""

    def sums(self, site: "SiteData") -> Sums:
        """Each has a row for each analysis, of zeros where the site has too few patients."""
        min_cell, everyone = site.plan.min_cell, list(follow_ups(site))
        if not self.log_ratios.keys() <= set(range(len(everyone))):
            raise LocalError("outside_plan", "The plan has no such survival analysis.")
        widths = (hazards.COX_SUMS, hazards.LOG_RANK_SUMS, concordance.SUMS)
        cox, ranks, pairs = (np.zeros((len(everyone), width)) for width in widths)
        for place, log_ratio in self.log_ratios.items():
            if (patients := everyone[place]) is None:
                continue
            if patients.compares_enough(min_cell):
                risk_sets = hazards.RiskSets.of(patients)
                cox[place], ranks[place] = risk_sets.cox_sums(log_ratio), risk_sets.log_rank_sums()
            if self.first and patients.ranks_enough(min_cell):
                pairs[place] = concordance.concordance_sums(patients)
        return (cox, ranks, pairs) if self.first else (cox,)


class SumSurvival(_Statistics, SumTask):
    """For training sites, which can mask them."""

    kind = "sum_survival"

    def run(self, site: "SiteData") -> Sums:
        return self.sums(site)


class SurvivalSums(Answer):
    kind = "survival_sums"
    sums: tuple[Array, ...]


class TellSurvival(_Statistics, SiteTask[SurvivalSums]):
    kind = "tell_survival"

    def run(self, site: "SiteData") -> SurvivalSums:
        return SurvivalSums(sums=self.sums(site))
