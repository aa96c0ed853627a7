"""What `results.json` holds so that a report can be written from it alone."""

from pydantic import BaseModel


class Scale(BaseModel):
    """One input of a nomogram."""

    name: str
    marks: list[tuple[float, float]] = []
    """Of a number: (value, points) at both ends, between which the points are linear."""
    levels: dict[str, float] = {}
    """In their place, each level's points. The empty name stands for any other, or none."""
    score: bool = False
    """Whether the values are the log odds of another model's score."""


class Nomogram(BaseModel):
    """The score's log odds are `intercept + per_point * total points`."""

    scales: list[Scale]
    intercept: float
    per_point: float
    harmonized: bool
    """Whether values are read after ComBat."""


class Record(BaseModel):
    """How the study was run."""

    seed: int
    outcomes: dict[str, str]
    """Each in plain words, by name."""
    inputs: dict[str, str]
    """By model, in plain words."""
    radiomics: list[str] = []
    """How each set of radiomic features was computed."""
    scans: bool
    """Whether any model reads scans."""
    libraries: dict[str, str]
    """Versions at the coordinator."""
