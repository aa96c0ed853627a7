"""From a patient table to usable patients. A bad case is excluded with its cause."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from fedmarker.errors import CaseError
from fedmarker.features.cohort import extract_cohort
from fedmarker.features.sets import FeatureSet, feature_names
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.view import Floats
from fedmarker.study.patients import Patients
from fedmarker.tables.table import PatientTable


def prepare_patients(
    site: str, table: PatientTable, feature_sets: Collection[FeatureSet], *, cache: Path
) -> Patients:
    """A patient whom one model cannot use is left out of all, so that models stay comparable."""
    ids = table.ids
    cases, excluded = listed_cases(table) if feature_sets else ({}, {})
    vectors: dict[FeatureSet, dict[str, Floats]] = {}
    for name in sorted(feature_sets):
        description = f"Radiomics at {site}"
        results = extract_cohort(list(cases.values()), name, cache=cache, description=description)
        vectors[name] = {}
        for patient, result in zip(cases, results, strict=True):
            if isinstance(result, CaseError):
                excluded.setdefault(patient, result)
            else:
                vectors[name][patient] = result
    rows = [row for row, patient in enumerate(ids) if patient not in excluded]
    features = {
        name: np.array([found[ids[row]] for row in rows]).reshape(-1, len(feature_names(name)))
        for name, found in vectors.items()
    }
    return Patients(site, table.take(rows) if excluded else table, features, excluded)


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
