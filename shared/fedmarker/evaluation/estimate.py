"""A figure of the results, with its interval."""

from pydantic import BaseModel


class Estimate(BaseModel):
    value: float
    ci: tuple[float, float] | None = None
    """95 %."""
    approximate: bool = False
    """Whether it comes from groups of patients, where the exact one would need their rows."""
