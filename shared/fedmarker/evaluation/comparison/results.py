"""The comparisons in `results.json`. Every AUC is within-site, and none is approximate."""

from typing import Literal

from pydantic import BaseModel

from fedmarker.evaluation.estimate import Estimate

VOLUME = "tumour volume (no model)"
"""Its name among the models, whose own names cannot have brackets."""


class Difference(Estimate):
    """One AUC less another on the same patients, with DeLong's paired test."""

    z: float | None = None
    """Null, like `ci` and `p`, if the AUCs differ and the difference has no variance."""
    p: float | None = None
    """Two-sided."""
    p_holm: float | None = None
    """Adjusted for the other pairs of its `Comparison`, or the other sites of its `Alone`."""


class Pair(BaseModel):
    first: str
    second: str
    difference: Difference
    """`first` less `second`."""


class Comparison(BaseModel):
    """At one site, or at all together."""

    n: int = 0
    aucs: dict[str, Estimate] = {}
    """By model, in the plan's order, and then `VOLUME`."""
    pairs: list[Pair] = []
    withheld: str | None = None
    """Why all of it, or the volume, is missing, in plain words."""


class CohortComparison(Comparison):
    """Sites are weighted by their positive-negative pairs. The volume needs all that count."""

    sites: dict[str, Comparison] = {}


class SiteAlone(BaseModel):
    """The same model fitted on one hospital's patients, and scored on its held-out ones."""

    n: int = 0
    alone: Estimate | None = None
    federated: float | None = None
    """The federated model's AUC on the same pairs of patients."""
    gain: Difference | None = None
    """`federated` less `alone`."""
    withheld: str | None = None
    """Why there are no figures, in plain words."""


class Alone(SiteAlone):
    """Over the sites that have figures, weighted by their pairs."""

    sites: dict[str, SiteAlone] = {}


class PooledAuc(BaseModel):
    pooled: float
    federated: float
    distance: float
    """`federated` less `pooled`."""


class PooledFit(BaseModel):
    """The same model fitted on all training patients in one place. Only a simulation has it."""

    cv: PooledAuc | None = None
    external: PooledAuc | None = None
    withheld: str | None = None
    """Why there are no figures, in plain words."""


class Comparators(BaseModel):
    """Of one outcome."""

    cv: CohortComparison | None = None
    """Null, like `external`, without that cohort or without two entries to compare."""
    external: CohortComparison | None = None
    volume_direction: Literal["larger", "smaller"] | None = None
    """Which tumours count as positive. The training sites choose it, which favours it in `cv`."""
    alone: dict[str, Alone] = {}
    """By model."""
    pooled: dict[str, PooledFit] = {}
    """By model."""
