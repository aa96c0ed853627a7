"""A study file's `evaluation:` and `survival:`."""

from typing import Any

from pydantic import Field

from fedmarker.options import Options, optional
from fedmarker.study.names import ModelName, Name


class Survival(Options):
    time: Name
    event: Name
    name: Name | None = optional()

    @property
    def key(self) -> str:
        return self.name or self.time


class Evaluation(Options):
    baseline: tuple[Name, ...] | None = Field(None, max_length=100)
    """The baseline table's columns."""
    subgroups: dict[Name, tuple[float, ...]] = Field({}, max_length=20)
    """Columns, each with the cuts that start a group if it holds numbers."""
    site_effects: bool | None = None
    volume: bool = True
    """Whether to compare the models with the tumour's volume alone."""
    alone: tuple[ModelName, ...] | None = None
    """The models that each training hospital also fits alone."""

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        if isinstance(listed := written.get("subgroups"), list):
            entries = (each if isinstance(each, dict) else {str(each): []} for each in listed)
            written["subgroups"] = {k: v for entry in entries for k, v in entry.items()}
        return written
