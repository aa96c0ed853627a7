"""A study file's `evaluation:` and `survival:`."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from fedmarker.options import Options, optional
from fedmarker.study.columns import BOOKKEEPING
from fedmarker.study.names import ModelName, Name
from fedmarker.tables.rows import name_key

MAX_SURVIVALS = 10


class Survival(Options):
    time: Name
    event: Name
    name: Name | None = optional()
    unit: Name | None = optional()
    """Of the times, for the axes."""
    grid: tuple[float, ...] = optional((), max_length=100)
    """Public times at which patients are counted. Without it, each site takes round ones."""

    @property
    def key(self) -> str:
        return self.name or self.time

    @classmethod
    def from_scalar(cls, value: Any) -> Any:
        raise ValueError("write {time: COLUMN, event: COLUMN}, or a list of these")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if name_key(self.time) == name_key(self.event):
            raise ValueError("`time` and `event` are one column; name two")
        if {name_key(self.time), name_key(self.event)} & BOOKKEEPING:
            raise ValueError("`time` and `event` cannot be columns of ids, sites or files")
        rising = all(early < late for early, late in pairwise(self.grid))
        if self.grid and not (rising and self.grid[0] >= 0 and self.grid[-1] > 0):
            raise ValueError("write `grid` as rising times from 0 on, as in [12, 24, 36]")
        return self


def _read_survivals(written: Any) -> Any:
    """Tells the two forms apart first, so that an error speaks only of the one that was meant."""
    if not isinstance(written, list | tuple):
        return written if written is None else Survival.model_validate(written)
    entries = TypeAdapter(tuple[Survival, ...]).validate_python(written)
    keys = [entry.key for entry in entries]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"two entries are called {twice[0]!r}; give each a `name`")
    if len(entries) > MAX_SURVIVALS:
        raise ValueError(f"list at most {MAX_SURVIVALS} entries")
    return entries


Survivals = Annotated[Survival | tuple[Survival, ...] | None, BeforeValidator(_read_survivals)]


class Evaluation(Options):
    baseline: tuple[Name, ...] | None = Field(None, max_length=100)
    """The baseline table's columns."""
    subgroups: dict[Name, tuple[float, ...]] = Field({}, max_length=20)
    """Columns, each with the cuts that start a group if it holds numbers."""
    site_effects: bool | None = None
    volume: bool | None = None
    """Whether to compare the models with the tumour's volume. By default, if one is not private."""
    alone: tuple[ModelName, ...] | None = None
    """The models that each training hospital also fits alone."""
    pooled: bool = True
    """Whether a simulation also fits the models on all training patients in one place."""

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        if isinstance(listed := written.get("subgroups"), list):
            entries = (each if isinstance(each, dict) else {str(each): []} for each in listed)
            written["subgroups"] = {k: v for entry in entries for k, v in entry.items()}
        return written
