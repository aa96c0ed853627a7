"""Synthetic hospitals: how many patients each has, and how many of them have the marker."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from fedmarker_simulation.phantoms.scanner import SCANNERS, Scanner


@dataclass(frozen=True, kw_only=True)
class Hospital:
    name: str
    patients: int
    prevalence: float

    @property
    def positives(self) -> int:
        return round(self.prevalence * self.patients)

    @property
    def scanner(self) -> Scanner:
        return SCANNERS[self.name]


def split_cohort(patients: int, positives: int, shares: Mapping[str, float]) -> list[Hospital]:
    """A hospital for each name, sized by its share. Both totals are kept exactly."""
    ends = [0, *accumulate(shares.values())]
    cuts = [round(patients * end / ends[-1]) for end in ends]
    return [
        Hospital(
            name=name,
            patients=stop - start,
            prevalence=(positives * stop // patients - positives * start // patients)
            / (stop - start),
        )
        for name, (start, stop) in zip(shares, pairwise(cuts), strict=True)
    ]


def draw_markers(rng: np.random.Generator, hospital: Hospital) -> list[bool]:
    """Who has the marker: exactly the hospital's number of positives, in random order."""
    return [bool(rank < hospital.positives) for rank in rng.permutation(hospital.patients)]
