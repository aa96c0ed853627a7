"""The baseline table in `results.json`."""

from typing import Literal

from pydantic import BaseModel


class Summary(BaseModel):
    """One column among some patients, who number `n + missing + withheld`."""

    n: int
    """Those whom the figures describe."""
    missing: int
    withheld: int = 0
    """Those, with a value or without, whom a site merged so that no small count shows."""
    mean: float | None = None
    sd: float | None = None
    quartiles: tuple[float, float, float] | None = None
    """The second is the median."""
    approximate: bool = False
    """Whether the quartiles come from group means."""
    counts: dict[str, int | None] = {}
    """By level. Null if none is shown and some may be among `withheld`."""
    lacks: list[str] = []
    """Sites of which some patients (`withheld`), or all, are not in the figures."""


class Breakdown(BaseModel):
    """Null where no site gave anything."""

    overall: Summary | None
    classes: dict[str, Summary | None]


class Difference(BaseModel):
    """A two-sided test. Patients are pooled over sites."""

    test: Literal["t", "anova", "mann_whitney", "kruskal_wallis", "chi_square", "fisher"]
    """Student's t; chi-square without continuity correction; Fisher for 2 x 2 tables."""
    statistic: float | None
    p: float
    approximate: bool = False
    """Ranks from group means, or a chi-square with an expected count under 5."""
    lacks: list[str] = []
    """Sites of which some patients, or all, are not in the test."""


class BaselineColumn(BaseModel):
    name: str
    kind: Literal["number", "levels"]
    levels: list[str] = []
    sites: dict[str, Breakdown]
    groups: dict[str, Breakdown]
    """`train`, `validate` if there are such sites, and `all`."""
    between_classes: dict[str, list[Difference]]
    """Within each of `groups`. A test that cannot be had is left out."""
    between_roles: list[Difference]
    """Training against validation patients."""


class Baseline(BaseModel):
    """Of the patients whose primary outcome is known."""

    outcome: str
    classes: list[str]
    columns: list[BaselineColumn]
    notes: list[str] = []
    """What is not in the table and why, in plain words."""
