"""Who was tested for what, and with which result."""

from typing import NamedTuple

import numpy as np

from fedmarker_simulation.recipes.names import Scale


class Assays(NamedTuple):
    """None stands for a test that was not done."""

    egfr: str | None
    pdl1: str | None


EGFR = ("wild type", "19Del", "L858R", "other", None)
PDL1 = ("negative", "low", "high", None)

# A row for each of EGFR and a column for each of PDL1. At full scale the margins are the paper's,
# which gives no cross-table: among patients with both tests, the results are independent.
_COUNTS = {
    Scale.full: [
        [121, 9, 53, 1253],
        [175, 13, 78, 653],
        [208, 15, 93, 774],
        [35, 2, 16, 131],
        [23, 4, 28, 132],
    ],
    Scale.reduced: [
        [30, 15, 15, 50],
        [20, 10, 10, 30],
        [20, 10, 10, 35],
        [10, 5, 5, 10],
        [5, 0, 5, 0],
    ],
    Scale.tiny: [[10, 10, 10, 0], [5, 5, 5, 0], [5, 5, 0, 0], [5, 0, 5, 5], [0, 0, 0, 0]],
}


def all_assays(scale: Scale) -> list[Assays]:
    """One for each patient, with like results side by side."""
    return [
        Assays(egfr, pdl1)
        for egfr, row in zip(EGFR, _COUNTS[scale], strict=True)
        for pdl1, count in zip(PDL1, row, strict=True)
        for _ in range(count)
    ]


def true_status(rng: np.random.Generator, assays: Assays) -> tuple[str, str]:
    """An untested tumour has a status too, drawn as among the paper's tested patients."""
    counts = np.array(_COUNTS[Scale.full])
    egfr, pdl1 = counts.sum(axis=1)[:-1], counts.sum(axis=0)[:-1]
    return (
        assays.egfr or str(rng.choice(EGFR[:-1], p=egfr / egfr.sum())),
        assays.pdl1 or str(rng.choice(PDL1[:-1], p=pdl1 / pdl1.sum())),
    )
