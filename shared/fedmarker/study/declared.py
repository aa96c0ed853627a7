"""A study file's `columns:`."""

from typing import Self

from pydantic import Field, model_validator

from fedmarker.options import Options
from fedmarker.privacy.levels import MAX_LEVELS
from fedmarker.study.names import Name, check_distinct


class DeclaredColumn(Options):
    """What is publicly known of a column, so that it need not be learned from patients."""

    levels: tuple[Name, ...] | None = Field(None, min_length=1, max_length=MAX_LEVELS)
    bounds: tuple[float, float] | None = None
    """Values outside them are moved to the nearer one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.levels is None) == (self.bounds is None):
            raise ValueError("give either `levels` or `bounds`")
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            raise ValueError("write `bounds` as [lowest, highest]")
        check_distinct("level", list(self.levels or ()))
        return self
