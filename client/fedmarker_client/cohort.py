"""From a patient table to usable patients. A bad case is excluded with its cause."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.cache import forget_removed
from fedmarker.features.cohort import extract_cohort, in_parallel
from fedmarker.features.sources import Source
from fedmarker.imaging.case import CaseFiles
from fedmarker.study.patients import Patients
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable


def prepare_patients(
    site: str, table: PatientTable, sources: Sequence[Source], *, cache: Path, device: str
) -> Patients:
    """A patient whom one model cannot use is left out of all, so that models stay comparable."""
    ids = table.ids
    cases, excluded = listed_cases(table) if sources else ({}, {})
    if sources:
        forget_removed(cache, f"{table.path.absolute()}:{site}", _digests(table))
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


def phases(table: PatientTable) -> list[str]:
    """The names after `image_` of the columns that hold files, unlike one for image quality."""

    def holds_files(column: str) -> bool:
        texts = list(filter(None, table.texts(column)))
        is_path = any(re.search(r"[/\\]|\.[a-z]+$", text, re.IGNORECASE) for text in texts)
        return not texts or is_path or any(map(os.path.exists, filter(None, table.files(column))))

    keys = [key for key in map(name_key, table.columns) if key.startswith("image_")]
    return [key.removeprefix("image_") for key in keys if holds_files(key)]


def listed_cases(
    table: PatientTable, phase: str | None = None
) -> tuple[dict[str, CaseFiles], dict[str, CaseError]]:
    """A phase has its own image column, and may have its own for the mask and ROI."""

    def column(name: str) -> str:
        return f"{name}_{phase}" if phase and table.find(f"{name}_{phase}") else name

    rois = table.texts(column("roi")) if table.find(column("roi")) else [None] * len(table)
    cases, excluded = {}, {}
    images, masks = table.files(column("image")), table.files(column("mask"))
    for patient, image, mask, roi in zip(table.ids, images, masks, rois, strict=True):
        if image and mask:
            cases[patient] = CaseFiles(image, mask, roi)
        else:
            empty = "mask" if image else "image"
            excluded[patient] = CaseError(f"no_{empty}", f"The {empty} cell is empty. Fill it in.")
    return cases, excluded


def _digests(table: PatientTable) -> dict[str, str | None]:
    """By patient. None where the files cannot be read just now."""
    cases = listed_cases(table)[0]
    digests = in_parallel(CaseFiles.digest, list(cases.values()), "Looking for changes")
    found = zip(cases, digests, strict=True)
    return {patient: digest if isinstance(digest, str) else None for patient, digest in found}
