"""Lung tumours on enhanced CT, with the paper's 157 patients and 31 repeat scans.

The paper names no feature that marks a response. Here it shifts the tumour's texture.
"""

from pathlib import Path

import numpy as np

from fedmarker_simulation.phantoms.cohort import SEPARATION_SD
from fedmarker_simulation.phantoms.hospitals import Hospital, draw_markers
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.tumour import Tumour, grow_tumour
from fedmarker_simulation.recipes.names import Scale, SetUp

REPEAT_SCANS = 31
"""All are at one hospital."""

_TRAITS = {
    "sex": {"male": (25, 103), "female": (8, 21)},
    "smoker": {"yes": (19, 89), "no": (14, 35)},
    "histology": {
        "adenocarcinoma": (19, 85),
        "squamous": (10, 36),
        "large cell": (3, 2),
        "adenosquamous": (1, 1),
    },
    "stage": {"IIIB": (9, 25), "IV": (24, 99)},
    "egfr": {"positive": (1, 16), "negative": (8, 28), "untested": (24, 80)},
    "alk": {"positive": (1, 1), "negative": (8, 35), "untested": (24, 88)},
    "pdl1": {"high": (6, 36), "low": (9, 20), "untested": (18, 68)},
    "chemotherapy": {"1 course": (10, 21), "2 courses": (8, 43), "3 or more": (15, 60)},
}
"""The paper's Table 1: the unresponsive and the responsive patients at each level."""
_AGES = ((58.42, 8.89), (59.69, 8.19))

_SIZES = {
    SetUp.paper: {"north": (157, 124)},
    # Each training site has ten unresponsive patients or more, and so one in each of ten folds.
    SetUp.federated: {"north": (57, 44), "east": (50, 40), "south": (50, 40), "west": (50, 40)},
}
"""Patients and responders."""


def hospitals(scale: Scale, set_up: SetUp) -> list[Hospital]:
    sizes = _SIZES[set_up]
    if scale is Scale.tiny:
        sizes = dict.fromkeys(sizes, (32, 20) if set_up is SetUp.paper else (12, 8))
    return [
        Hospital(name=name, patients=patients, prevalence=responders / patients)
        for name, (patients, responders) in sizes.items()
    ]


def write_cohort(folder: Path, scale: Scale, set_up: SetUp) -> None:
    radius_mm = {Scale.full: 16.0, Scale.reduced: 9.0, Scale.tiny: 7.0}[scale]

    def draw(rng: np.random.Generator, hospital: Hospital, label: tuple[bool, bool]) -> Phantom:
        responds, repeated = label
        tumour = grow_tumour(
            rng,
            heterogeneity=rng.normal(SEPARATION_SD * (responds - 0.5)),
            pixel_mm=hospital.scanner.pixel_mm,
            tumour_hu=55,
            around_hu=-800,
            radius_mm=radius_mm,
            field_mm=4 * radius_mm,
        )
        images = dict(zip(("image", "mask"), hospital.scanner.scan(tumour, rng), strict=True))
        columns = _record(rng, responds)
        if repeated:
            again = hospital.scanner.scan(_moved(tumour, rng), rng)
            images.update(zip(("image_retest", "mask_retest"), again, strict=True))
        return Phantom(columns=columns, images=images)

    write_sites(folder, hospitals(scale, set_up), draw, seed=0, labels=labels)


def labels(rng: np.random.Generator, hospital: Hospital) -> list[tuple[bool, bool]]:
    """Whether each patient responds, and whether they were scanned twice."""
    repeats = REPEAT_SCANS * (hospital.name == "north")
    return [(marker, place < repeats) for place, marker in enumerate(draw_markers(rng, hospital))]


def _record(rng: np.random.Generator, responds: bool) -> dict[str, str | float]:
    record: dict[str, str | float] = {
        "response": "responsive" if responds else "unresponsive",
        "age": round(np.clip(rng.normal(*_AGES[responds]), 29, 78)),
    }
    for column, levels in _TRAITS.items():
        counts = np.array([both[responds] for both in levels.values()])
        record[column] = str(rng.choice(list(levels), p=counts / counts.sum()))
    return record


def _moved(tumour: Tumour, rng: np.random.Generator) -> Tumour:
    """The patient lies down again, so the slices cut the tumour elsewhere."""
    shift = tuple(rng.integers(-2, 3, size=3))
    return Tumour(np.roll(tumour.hu, shift, (0, 1, 2)), np.roll(tumour.inside, shift, (0, 1, 2)))
