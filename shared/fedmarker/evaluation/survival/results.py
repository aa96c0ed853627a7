"""The survival part of `results.json`. Times are in the unit of the plan's column."""

from pydantic import BaseModel

from fedmarker.evaluation.estimate import Estimate


class SurvivalCurve(BaseModel):
    """Kaplan-Meier, over the patients of all sites whose tables could leave."""

    n: int
    events: int
    times: list[float]
    """Ascending, from 0. An exact curve steps at each; an approximate one is read between them."""
    survival: list[float]
    lower: list[float]
    upper: list[float]
    """Pointwise 95 %: Greenwood's variance on the log-log scale."""
    at_risk: list[int | None]
    """At each of the cohort's `risk_times`. Null where it would set a small group apart."""
    median: float | None
    """Null if the curve does not reach it."""
    median_ci: tuple[float | None, float | None]
    approximate: bool
    """Whether all of this but `n` and `events` is estimated from counts in merged intervals."""


class LogRank(BaseModel):
    """Stratified by site, with one degree of freedom."""

    chi2: float
    p: float


class HazardRatio(Estimate):
    """Of those called positive to those called negative. Cox, stratified by site, Efron's ties."""

    p: float
    """Wald's."""


class SurvivalSite(BaseModel):
    n: int
    """Held-out patients with a time and an event status."""
    missing: int
    """Held-out patients without, who are left out."""
    withheld: list[str] = []
    """Which figures go without this site, and why, in plain words."""


class CohortSurvival(BaseModel):
    n: int
    missing: int
    sites: dict[str, SurvivalSite]
    curves: dict[str, SurvivalCurve] = {}
    """By what the model called the patients: `negative`, `positive`. Either may be absent."""
    risk_times: list[float] = []
    """A few round times for the axis and the numbers at risk, or the plan's `grid`."""
    log_rank: LogRank | None = None
    hazard_ratio: HazardRatio | None = None
    compared: int = 0
    """The patients behind `log_rank` and `hazard_ratio`."""
    c_index: Estimate | None = None
    """Harrell's, of the score, within site and fold. Above 0.5, higher scores fail earlier."""
    withheld: dict[str, str] = {}
    """Why `curves`, `log_rank`, `hazard_ratio` or `c_index` is absent, in plain words."""
    warnings: list[str] = []
    """What a reader of the curves should be told."""


class SurvivalResults(BaseModel):
    """One model against one of the plan's `survival` entries."""

    time: str
    event: str
    """The plan's columns."""
    unit: str | None = None
    cv: CohortSurvival | None = None
    external: CohortSurvival | None = None
