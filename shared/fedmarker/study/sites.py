"""A study file's `sites:`."""

from typing import Self

from pydantic import Field, model_validator

from fedmarker.options import Options
from fedmarker.study.names import Name, check_distinct

MAX_SITES = 100


class Sites(Options):
    train: tuple[Name, ...] = Field((), max_length=MAX_SITES)
    """None, in a plan that validates saved models."""
    validate_: tuple[Name, ...] = Field((), alias="validate", max_length=MAX_SITES)

    @property
    def all(self) -> tuple[str, ...]:
        return (*self.train, *self.validate_)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_distinct("site", list(self.all))
        return self
