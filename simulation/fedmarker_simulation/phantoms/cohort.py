"""The plain demo's patients, as NIfTI files or as a DICOM export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from fedmarker.console import progress
from fedmarker.tables.export import write_csv
from fedmarker_simulation.phantoms.dicom import write_export
from fedmarker_simulation.phantoms.hospitals import Hospital, draw_markers
from fedmarker_simulation.phantoms.sites import write_image
from fedmarker_simulation.phantoms.tumour import grow_tumour

SEPARATION_SD = 1.5
"""How far apart the classes' heterogeneity lies. Knowing it exactly would give an AUC of 0.86."""


@dataclass(frozen=True, kw_only=True)
class Patient:
    patient_id: str
    marker: bool
    age: int
    sex: str
    image: sitk.Image
    mask: sitk.Image


def draw_patients(hospital: Hospital, *, seed: int) -> Iterator[Patient]:
    """The marker shifts the tumour's texture, and the patient's age by three years."""
    rng = np.random.default_rng([seed, *hospital.name.encode()])
    for number, marker in enumerate(draw_markers(rng, hospital), start=1):
        heterogeneity = rng.normal(SEPARATION_SD * (marker - 0.5))
        tumour = grow_tumour(rng, heterogeneity=heterogeneity, pixel_mm=hospital.scanner.pixel_mm)
        image, mask = hospital.scanner.scan(tumour, rng)
        yield Patient(
            patient_id=f"{hospital.name}-{number:03}",
            marker=marker,
            age=round(np.clip(rng.normal(61 + 3 * marker, 10), 25, 90)),
            sex="male" if rng.random() < 0.65 else "female",
            image=image,
            mask=mask,
        )


def write_cohort(
    folder: Path, hospitals: Sequence[Hospital], *, seed: int, dicom: bool = False
) -> None:
    """Write a sub-folder per hospital, with patients.csv and a scan and mask per patient.

    They are NIfTI files; or a DICOM `export`, beside the `spreadsheet.csv` that would come with it.
    """
    header = ("patient_id", "image", "mask", "marker", "age", "sex")
    with progress("Making phantoms", total=sum(h.patients for h in hospitals)) as advance:
        for hospital in hospitals:
            site = folder / hospital.name
            rows = []
            for patient in draw_patients(hospital, seed=seed):
                name = patient.patient_id
                if dicom:
                    image = mask = f"export/{name}"
                    write_export(site / image, name, patient.image, patient.mask, hospital.scanner)
                else:
                    image, mask = (f"{kind}/{name}.nii.gz" for kind in ("ct", "masks"))
                    write_image(patient.image, site / image)
                    write_image(patient.mask, site / mask)
                marker = "positive" if patient.marker else "negative"
                rows.append((name, image, mask, marker, patient.age, patient.sex))
                advance()
            write_csv(site / "patients.csv", header, rows)
            if dicom:
                without_files = [(row[0], *row[3:]) for row in rows]
                write_csv(site / "spreadsheet.csv", (header[0], *header[3:]), without_files)
