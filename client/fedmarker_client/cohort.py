"""From a patient table to usable patients. A bad case is excluded with its cause."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.cohort import extract_cohort
from fedmarker.features.sources import Source
from fedmarker.imaging.case import CaseFiles
from fedmarker.study.patients import Patients
from fedmarker.tables.table import PatientTable


def prepare_patients(
    site: str, table: PatientTable, sources: Sequence[Source], *, cache: Path, device: str
) -> Patients:
    """A patient whom one model cannot use is left out of all, so that models stay comparable."""
    ids = table.ids
    cases, excluded = listed_cases(table) if sources else ({}, {})
    found: dict[Source, dict[str, NDArray[Any]]] = {source: {} for source in sources}
    for source in sources:
        description = f"Scans at {site}"
        results = extract_cohort(list(cases.values()), source, cache=cache, description=description)
        for patient, result in zip(cases, results, strict=True):
            if isinstance(result, CaseError):
                excluded.setdefault(patient, result)
            else:
                found[source][patient] = result
    rows = [row for row, patient in enumerate(ids) if patient not in excluded]
    extracted = {source: [arrays[ids[row]] for row in rows] for source, arrays in found.items()}
    return Patients(site, table.take(rows) if excluded else table, extracted, excluded, device)


def listed_cases(table: PatientTable) -> tuple[dict[str, CaseFiles], dict[str, CaseError]]:
    rois = table.texts("roi") if table.find("roi") else [None] * len(table)
    cases, excluded = {}, {}
    rows = zip(table.ids, table.files("image"), table.files("mask"), rois, strict=True)
    for patient, image, mask, roi in rows:
        if image and mask:
            cases[patient] = CaseFiles(image, mask, roi)
        else:
            empty = "mask" if image else "image"
            excluded[patient] = CaseError(f"no_{empty}", f"The {empty} cell is empty. Fill it in.")
    return cases, excluded
