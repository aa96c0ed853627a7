"""Score patients with a model file, offline."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fedmarker.console import note
from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features.cohort import extract_cohort
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.view import Frame, Layout
from fedmarker.study.model_file import ModelFile
from fedmarker.study.patients import Patients, image_frame
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import find_sites
from fedmarker.tables.table import PatientTable
from fedmarker_client.cohort import listed_cases, prepare_patients
from fedmarker_client.scoring import Scorer

UNKNOWN_SITE = "unknown"


def table_scorers(
    model: ModelFile, data: Path, *, site: str | None, homes: Sequence[Path], cache: Path
) -> Iterator[tuple[Sequence[str], Scorer]]:
    """Each site's ids, and a scorer of those who are usable.

    `site` names a table's site, or picks one of many.
    """
    sources = find_sites(data)
    if site and None not in sources:
        sources = {name: s for name, s in sources.items() if name_key(name or "") == name_key(site)}
        if not sources:
            raise FedmarkerError(f"{data} has no site {site!r}. Correct --site, or leave it out.")
    for name, source in sources.items():
        table = source.read()
        patients = prepare_patients(
            name or site or UNKNOWN_SITE, table, model.parts(), cache=cache, device="auto"
        )
        for patient, error in patients.excluded.items():
            note(f"Patient {patient} has no score: {error}")
        _note_new_levels(patients, model)
        ids, files = patients.table.ids, _case_files(patients.table)
        yield table.ids, Scorer(model, ids, patients.frame, homes, files, patients.site)


def _case_files(table: PatientTable) -> Callable[[int, str | None], CaseFiles]:
    """A phase's files are listed once, when the first patient's are asked for."""
    listed = functools.cache(functools.partial(listed_cases, table))
    return lambda row, phase: listed(phase)[0][table.ids[row]]


def score_rows(ids: Sequence[str], scorer: Scorer) -> list[list[str | float | None]]:
    """Each patient's id and scores. An excluded patient's are None."""
    found = dict(zip(scorer.ids, scorer.scores().tolist(), strict=True))
    return [[i, *found.get(i, [None] * len(scorer.model.score_names()))] for i in ids]


def case_scorer(
    model: ModelFile, files: CaseFiles, *, site: str | None, homes: Sequence[Path], cache: Path
) -> Scorer:
    """Of one patient, from their scan alone."""
    needed = {name for predictor in model.predictors for name in predictor.needed_columns()}
    needed |= {column for part in model.parts() for column in part.columns()}
    if needed or not model.parts():
        raise FedmarkerError(
            f"This model also needs the columns {', '.join(sorted(needed))}. "
            "Put the patient in a table and give it as --data."
        )
    extracted, batches = {}, np.array([site or UNKNOWN_SITE])
    for part in model.parts():
        (features,) = extract_cohort([files], part.extractor, cache=cache, description="Scan")
        if isinstance(features, CaseError):
            raise features
        extracted[part] = [features]

    def read(layout: Layout, _: set[str]) -> Frame:
        unused = [np.zeros(1) for column in layout.columns() if column.role != "image"]
        return image_frame(layout.source, extracted, batches, "auto", unused)

    return Scorer(model, [files.image.name], read, homes, lambda *_: files, files.digest())


def _note_new_levels(patients: Patients, model: ModelFile) -> None:
    used = {
        column: levels
        for each in model.predictors
        for view in each.view.with_feeding()
        for group in (view.layout.inputs, view.layout.covariates)
        for column, levels in group.categories.items()
        if levels and column in each.needed_columns()
    }
    for column, levels in used.items():
        if new := set(patients.levels(column).tolist()) - {"", *levels}:
            note(
                f"Column {column}: {', '.join(sorted(new))} counted as none of the values that "
                f"the model knows ({', '.join(levels)})."
            )
