"""Tumours on a bladder's wall, in three phases. PD-L1 brightens the margin that faces the wall."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy.ndimage import gaussian_filter

from fedmarker_simulation.phantoms.cohort import SEPARATION_SD
from fedmarker_simulation.phantoms.hospitals import Hospital, split_cohort
from fedmarker_simulation.phantoms.sites import Phantom, write_sites
from fedmarker_simulation.phantoms.tumour import LAYER_MM, Tumour, grow_tumour
from fedmarker_simulation.recipes.names import Scale, SetUp

LATE_SEPARATION_SD = 0.65
"""How far apart the classes' density lies in the excretory phase. Alone it gives an AUC of 0.68."""

_TUMOUR_AND_URINE_HU = {
    "corticomedullary": (70, 10),
    "nephrographic": (80, 12),
    "excretory": (65, 180),
}
_DENSITY_SD_HU, _WALL_HU, _FAT_HU, _WALL_MM = 12, 45, -90, 4
_FINDINGS = {
    "sex": {"male": 0.83, "female": 0.17},
    "t_stage": {"T1-2": 0.7, "T3-4": 0.3},
    "n_stage": {"N0": 0.85, "N1-3": 0.15},
    "location": {"lateral": 0.5, "posterior": 0.25, "other": 0.25},
    "shape": {"cauliflower": 0.4, "papillary": 0.35, "mound": 0.25},
    "calcification": {"no": 0.8, "yes": 0.2},
    "cystic_necrosis": {"no": 0.8, "yes": 0.2},
    "boundary": {"clear": 0.7, "unclear": 0.3},
    "stalk": {"no": 0.7, "yes": 0.3},
    "extramural_infiltration": {"no": 0.75, "yes": 0.25},
}
"""The share of each level. None depends on PD-L1, or shows in the scans."""


def hospitals(scale: Scale, set_up: SetUp) -> list[Hospital]:
    """The paper's centers have 127 and 63 patients. A third are positive here."""
    training, validating = (42, 12) if scale is Scale.tiny else (127, 63)
    shares = {"north": 1} if set_up is SetUp.paper else {"north": 5, "east": 4, "south": 4}
    return [
        *split_cohort(training, training // 3, shares),
        *split_cohort(validating, validating // 3, {"west": 1}),
    ]


def write_cohort(folder: Path, scale: Scale, set_up: SetUp) -> None:
    write_sites(folder, hospitals(scale, set_up), _draw, seed=0)


def _draw(rng: np.random.Generator, hospital: Hospital, pdl1: bool) -> Phantom:
    pixel_mm = hospital.scanner.pixel_mm
    tumour = grow_tumour(
        rng, heterogeneity=rng.normal(), pixel_mm=pixel_mm, radius_mm=9, field_mm=36
    )
    rows = np.flatnonzero(tumour.inside.any(axis=(0, 2)))
    beyond_mm = (np.arange(tumour.hu.shape[1])[:, None] - rows[-1]) * pixel_mm + _WALL_MM
    depth = gaussian_filter(
        tumour.inside.astype(np.float32), 2 / np.array([LAYER_MM, *[pixel_mm] * 2])
    )
    margin = tumour.inside & (depth < 0.85) & (beyond_mm > -_WALL_MM)
    margin_hu = 15 * rng.normal(SEPARATION_SD * pdl1)

    columns: dict[str, str | float] = {
        "pdl1_percent": int(rng.integers(1, 30)) if pdl1 else 0,
        "age": round(np.clip(rng.normal(68.5, 11), 27, 90)),
        "size_mm": round(tumour.inside.any(axis=(0, 1)).sum() * pixel_mm, 1),
        "thickness_mm": round(len(rows) * pixel_mm, 1),
    }
    for name, shares in _FINDINGS.items():
        columns[name] = rng.choice(list(shares), p=list(shares.values())).item()
    images = {}
    for phase, (typical_hu, urine_hu) in _TUMOUR_AND_URINE_HU.items():
        late = phase == "excretory"
        density = typical_hu + _DENSITY_SD_HU * rng.normal(late * pdl1 * LATE_SEPARATION_SD)
        own = tumour.in_phase(tumour_hu=density, around_hu=urine_hu).hu
        around = np.where(beyond_mm > _WALL_MM, _FAT_HU, np.where(beyond_mm > 0, _WALL_HU, own))
        hu = np.where(tumour.inside, own + (not late) * margin_hu * margin, around)
        image, images["mask"] = hospital.scanner.scan(Tumour(hu, tumour.inside), rng)
        images[f"image_{phase}"] = image
        measured = sitk.GetArrayFromImage(image)[sitk.GetArrayFromImage(images["mask"]) > 0]
        columns[f"lctv_{phase[0]}"] = round(float(np.median(measured)))
    return Phantom(columns=columns, images=images)
