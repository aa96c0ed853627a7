"""RF frames of liver cancers. Each hospital has a cohort of the paper's size.

The paper found that PD-1 shows in the maps' texture and not in their values. So here it makes the
lesion's echo patchier, and leaves its mean amplitudes and its attenuation alone.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fedmarker_simulation.phantoms.cohort import SEPARATION_SD
from fedmarker_simulation.phantoms.hospitals import Hospital, draw_markers
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.ultrasound import Probe, Tissue, write_patient
from fedmarker_simulation.recipes.names import Scale, SetUp

_PROBES = {
    "north": Probe(),
    "east": Probe(carrier_mhz=3.0, gain=1.6, beam_lines=0.7),
    "south": Probe(carrier_mhz=4.0, gain=0.7, pulse_cycles=0.7),
    "west": Probe(carrier_mhz=3.2, gain=1.3, pulse_cycles=0.45, beam_lines=0.6),
}
_FRAMES = {Scale.full: (4096, 128), Scale.reduced: (1024, 64), Scale.tiny: (256, 24)}
"""Samples and lines."""


def hospitals(scale: Scale, set_up: SetUp) -> list[Hospital]:
    """The paper does not count its positives. Only 14 of 40 fit its sensitivity and accuracy."""
    names = ["north"] if set_up is SetUp.paper else list(_PROBES)
    fewest = 26 if set_up is SetUp.paper else 16  # a ROC curve needs nine positives in all
    patients = fewest if scale is Scale.tiny else 40
    return [Hospital(name=name, patients=patients, prevalence=14 / 40) for name in names]


def write_cohort(folder: Path, scale: Scale, set_up: SetUp) -> None:
    samples, lines = _FRAMES[scale]

    def draw(rng: np.random.Generator, hospital: Hospital, label: tuple[int, bool]) -> Phantom:
        number, marker = label
        heterogeneity = rng.normal(SEPARATION_SD * (marker - 0.5))
        lesion = Tissue(
            attenuation=rng.lognormal(np.log(0.5), 0.15),
            coherent=rng.lognormal(np.log(120), 0.2),
            diffuse=rng.lognormal(np.log(70), 0.2),
            patchiness=0.3 * np.exp(0.3 * heterogeneity),
        )
        site, probe = folder / hospital.name, _PROBES[hospital.name]
        probe = replace(probe, samples=samples, lines=lines)
        image, mask = write_patient(site / "rf" / f"{number:03}", lesion, rng, probe=probe)
        return Phantom(
            columns={
                "image": image.relative_to(site).as_posix(),
                "mask": mask.relative_to(site).as_posix(),
                "pd1": "positive" if marker else "negative",
                "age": round(np.clip(rng.normal(55, 12), 23, 80)),
                "sex": "male" if rng.random() < 33 / 40 else "female",
            }
        )

    write_sites(folder, hospitals(scale, set_up), draw, seed=0, labels=_numbered)


def _numbered(rng: np.random.Generator, hospital: Hospital) -> list[tuple[int, bool]]:
    return list(enumerate(draw_markers(rng, hospital), start=1))
