"""Site effects in `results.json`."""

from pydantic import BaseModel


class BatchVariance(BaseModel):
    """Over the harmonized features. Eta squared is the share of variance between batches."""

    percentiles: list[float]
    """Of eta squared: 101 of them, from 0 to 100."""
    mean: float
    significant: float
    """The share of features whose one-way ANOVA has p < 0.05."""
    shifts: dict[str, float]
    """By site: its batches' mean absolute distance from ComBat's target, in ComBat's SDs."""


class SiteEffects(BaseModel):
    """Of a model's final ComBat step, over training and validation sites."""

    features: int = 0
    batches: int = 0
    n: int = 0
    before: BatchVariance | None = None
    after: BatchVariance | None = None
    lacks: list[str] = []
    """Sites that gave nothing."""
    reason: str | None = None
    """Why there are no figures, in plain words."""
