"""Take every scan of a table down a study's own path, and keep what went wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fedmarker.errors import CaseError, LocalError
from fedmarker.features.cohort import in_parallel
from fedmarker.features.radiomic import Radiomics
from fedmarker.features.sources import Part
from fedmarker.features.ultrasound.extractor import RF_SUFFIXES, Ultrasound
from fedmarker.imaging.case import CaseFiles
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable
from fedmarker_client.check.columns import Column, check_columns
from fedmarker_client.check.preview import Preview, preview_case
from fedmarker_client.cohort import listed_cases, phases, prepare_patients

_FEATURES = Radiomics(set="wavelet")
"""It contains `original`. The filters of `all` can still refuse a case that has these."""
_RF_FEATURES = Ultrasound(maps=("ssd",))
"""It needs no sampling rate, which a plan may supply."""
_NOT_FINITE = (
    "The scan has NaN or infinite voxels away from the ROI. Radiomics can use it, but a network "
    "whose crop reaches them cannot. Export it again in HU."
)


@dataclass(frozen=True)
class Problem:
    patient: str | None
    """None where a whole column is at fault."""
    column: str
    code: str
    message: str
    excludes: bool


@dataclass(frozen=True)
class Cohort:
    site: str
    table: Path
    found: int
    columns: list[Column]
    column_faults: dict[str, str]
    problems: list[Problem] = field(default_factory=list)
    previews: dict[str, dict[str, Preview]] = field(default_factory=dict)
    """Of the usable scans, by their column and then by patient."""

    @property
    def excluded(self) -> int:
        patients = {problem.patient for problem in self.problems if problem.excludes}
        return self.found if None in patients else len(patients)

    @property
    def included(self) -> int:
        return self.found - self.excluded


def check_cohort(site: str, table: PatientTable, *, cache: Path) -> Cohort:
    """Most studies read `image`, so that decides who is included. Without it, all phases do."""
    cohort = Cohort(site, table.path, len(table), *check_columns(table))
    has_image = "image" in map(name_key, table.columns)
    for phase in [None] * has_image + [*dict.fromkeys(phases(table))]:
        column = f"image_{phase}" if phase else "image"
        try:
            cases = listed_cases(table, phase)[0]
        except LocalError as error:
            cohort.problems.append(Problem(None, column, error.code, error.message, not phase))
            continue
        rf_files = sum(files.image.suffix.lower() in RF_SUFFIXES for files in cases.values())
        is_rf = rf_files > len(cases) / 2
        part = Part(_RF_FEATURES if is_rf else _FEATURES, phase)
        faults = prepare_patients(site, table, [part], cache=cache, device="cpu").excluded
        results = faults if is_rf else _previews(cases, faults, cache, column)
        ordered = {patient: results[patient] for patient in table.ids if patient in results}
        _record(cohort, column, ordered, decides=not (phase and has_image))
    cohort.problems.sort(key=lambda problem: not problem.excludes)
    return cohort


def _previews(
    cases: Mapping[str, CaseFiles], faults: Mapping[str, CaseError], cache: Path, column: str
) -> dict[str, Preview | CaseError]:
    usable = {patient: files for patient, files in cases.items() if patient not in faults}
    preview = partial(preview_case, cache=cache)
    previews = in_parallel(preview, list(usable.values()), f"Overlays on {column}")
    return {**faults, **dict(zip(usable, previews, strict=True))}


def _record(
    cohort: Cohort, column: str, results: Mapping[str, Preview | CaseError], *, decides: bool
) -> None:
    previews = cohort.previews[column] = {}
    for patient, result in results.items():
        if isinstance(result, CaseError):
            cohort.problems.append(Problem(patient, column, result.code, result.message, decides))
            continue
        previews[patient] = result
        if not result.finite:
            problem = Problem(patient, column, "non_finite_voxels", _NOT_FINITE, excludes=False)
            cohort.problems.append(problem)
