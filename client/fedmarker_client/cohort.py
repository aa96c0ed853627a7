"""From a patient table to usable patients. A bad case is excluded with its cause."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import CaseError
from fedmarker.features.cache import forget_removed
from fedmarker.features.cohort import extract_cohort, in_parallel
from fedmarker.features.sources import Part
from fedmarker.imaging.case import CaseFiles
from fedmarker.study.patients import Patients
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable

Listed = tuple[dict[str, CaseFiles], dict[str, CaseError]]
"""By patient: their files, or why they have none."""


def prepare_patients(
    site: str, table: PatientTable, parts: Sequence[Part], *, cache: Path, device: str
) -> Patients:
    """A patient whom one model cannot use is left out of all, so that models stay comparable."""
    listed = cases_by_phase(table, parts)
    if parts:
        forget_removed(cache, f"{table.path.absolute()}:{site}", _digests(table, listed))
    excluded: dict[str, CaseError] = {}
    unrated: dict[str, CaseError] = {}
    found: dict[Part, dict[str, NDArray[Any]]] = {part: {} for part in parts}
    for part in parts:
        cases, faults = listed.get(part.phase, ({}, {}))
        files, description = list(cases.values()), f"Scans at {site}"
        results = extract_cohort(
            files, part.extractor, cache=cache, description=description, device=device
        )
        for patient, result in (faults | dict(zip(cases, results, strict=True))).items():
            if not isinstance(result, CaseError):
                found[part][patient] = result
            elif part.needed or result.code != "no_image":
                phase = f"In {' or '.join(part.columns())}: " if part.phase else ""
                error = CaseError(result.code, phase + result.message)
                (excluded if part.needed else unrated).setdefault(patient, error)
    ids, lacking = table.ids, np.empty(0)
    rows = [row for row, patient in enumerate(ids) if patient not in excluded]
    extracted = {part: [own.get(ids[row], lacking) for row in rows] for part, own in found.items()}
    usable = table.take(rows) if excluded else table
    return Patients(site, usable, extracted, excluded, device, unrated)


def cases_by_phase(table: PatientTable, parts: Sequence[Part]) -> dict[str | None, Listed]:
    """A table need not have a column that no needed part reads."""
    wanted = (p.phase for p in parts if p.needed or (p.phase and table.find(f"image_{p.phase}")))
    return {phase: listed_cases(table, phase) for phase in dict.fromkeys(wanted)}


def phases(table: PatientTable) -> list[str]:
    """The names after `image_` of the columns that hold files, unlike one for image quality."""

    def holds_files(column: str) -> bool:
        texts = list(filter(None, table.texts(column)))
        is_path = any(re.search(r"[/\\]|\.[a-z]+$", text, re.IGNORECASE) for text in texts)
        return not texts or is_path or any(map(os.path.exists, filter(None, table.files(column))))

    keys = [key for key in map(name_key, table.columns) if key.startswith("image_")]
    return [key.removeprefix("image_") for key in keys if holds_files(key)]


def listed_cases(table: PatientTable, phase: str | None = None) -> Listed:
    """A phase has its own image column, and may have its own for the mask and ROI.

    A repeat scan must have its own mask, since the patient has moved.
    """
    if phase and "+" in phase:
        return _together([listed_cases(table, one) for one in phase.split("+")])
    own = ("image", "mask") if f"_{phase}".endswith("_retest") else ("image",)

    def column(name: str) -> str:
        return (
            f"{name}_{phase}" if phase and (name in own or table.find(f"{name}_{phase}")) else name
        )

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


def _together(phases: Sequence[Listed]) -> Listed:
    (first, _), *later = phases
    excluded = {patient: error for _, faults in phases[::-1] for patient, error in faults.items()}
    cases = {
        patient: replace(files, later_phases=tuple(own[patient] for own, _ in later))
        for patient, files in first.items()
        if patient not in excluded
    }
    return cases, excluded


def _digests(table: PatientTable, listed: Mapping[str | None, Listed]) -> dict[str, str | None]:
    """Of each patient's scan in each phase. None where it is not read, or cannot be just now."""
    digests: dict[str, str | None] = {}
    for phase in {None, *listed, *phases(table)}:
        cases = listed[phase][0] if phase in listed else {}
        results = in_parallel(CaseFiles.digest, list(cases.values()), "Looking for changes")
        found = {p: d for p, d in zip(cases, results, strict=True) if isinstance(d, str)}
        for patient in cases if phase in listed else table.ids:
            digests[f"{patient}\n{phase}" if phase else patient] = found.get(patient)
    return digests
