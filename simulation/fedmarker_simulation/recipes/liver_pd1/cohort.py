"""Liver tumours in the portal phase. PD-1 makes the texture coarser, and survival shorter."""

from pathlib import Path

import numpy as np

from fedmarker_simulation.phantoms.cohort import SEPARATION_SD
from fedmarker_simulation.phantoms.hospitals import Hospital, split_cohort
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.survival import draw_survival
from fedmarker_simulation.phantoms.tumour import grow_tumour
from fedmarker_simulation.recipes.names import Scale, SetUp

# Near the paper's first table. None of these columns depends on PD-1.
_SHARES = {
    "hbv": 0.9,
    "alt_over_40": 0.43,
    "ast_over_35": 0.57,
    "afp_over_400": 0.14,
    "cea_over_3_4": 0.2,
    "mvi": 0.46,
}
_MEDIANS_AND_LOG_SDS = {
    "bilirubin": (15, 0.55),
    "platelets": (145, 0.45),
    "albumin": (42, 0.17),
    "ggt": (65, 0.75),
    "creatinine": (72, 0.26),
}
_MEDIAN_MONTHS = {"os": (33.05, 24.13), "rfs": (4.11, 2.3)}
"""The paper's, without and with PD-1."""


def hospitals(scale: Scale, set_up: SetUp) -> list[Hospital]:
    """The paper trains on 75 patients with 16 positives, and tests on 18 with 9."""
    training, positives = (30, 12) if scale is Scale.tiny else (75, 16)
    if set_up is SetUp.paper:
        return split_cohort(training + 18, positives + 9, {"north": 1})
    return [
        *split_cohort(training, positives, {"north": 6, "east": 5, "south": 4}),
        *split_cohort(18, 9, {"west": 1}),
    ]


def write_cohort(folder: Path, scale: Scale, set_up: SetUp) -> None:
    write_sites(folder, hospitals(scale, set_up), _draw, seed=0)


def _draw(rng: np.random.Generator, hospital: Hospital, pd1: bool) -> Phantom:
    heterogeneity = rng.normal(SEPARATION_SD * (pd1 - 0.5))
    tumour = grow_tumour(rng, heterogeneity=heterogeneity, pixel_mm=hospital.scanner.pixel_mm)
    image, mask = hospital.scanner.scan(tumour, rng)
    overall, free = (
        draw_survival(rng, log_hazard=pd1 * np.log(without / with_pd1), median_months=without)
        for without, with_pd1 in _MEDIAN_MONTHS.values()
    )
    if free[0] > overall[0]:  # no relapse is seen after follow-up has ended
        free = overall[0], 0
    columns: dict[str, str | float] = {
        "pd1_percent": int(rng.integers(6, 40) if pd1 else rng.integers(0, 6)),
        "age": round(np.clip(rng.normal(52, 12.5), 18, 85)),
        "sex": "male" if rng.random() < 0.89 else "female",
        "bclc": rng.choice(["0-A", "B", "C"], p=[0.18, 0.5, 0.32]).item(),
        "os_months": overall[0],
        "died": overall[1],
        "rfs_months": free[0],
        "relapsed": free[1],
    }
    for name, share in _SHARES.items():
        columns[name] = "yes" if rng.random() < share else "no"
    for name, (median, log_sd) in _MEDIANS_AND_LOG_SDS.items():
        columns[name] = round(rng.lognormal(np.log(median), log_sd), 1)
    return Phantom(columns=columns, images={"image": image, "mask": mask})
