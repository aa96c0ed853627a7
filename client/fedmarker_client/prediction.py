"""Score patients with a model file, offline."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedmarker.console import note
from fedmarker.errors import CaseError, FedmarkerError
from fedmarker.features.cohort import extract_cohort
from fedmarker.federation.wire import decode
from fedmarker.imaging.case import CaseFiles
from fedmarker.methods.adaptation import (
    BatchEffects,
    adaptation_name,
    split_at_combat,
    with_effects,
)
from fedmarker.methods.combat import Harmonize
from fedmarker.methods.view import Floats, Frame, View
from fedmarker.study.model_file import ModelFile
from fedmarker.study.patients import Patients, image_frame
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import find_sites
from fedmarker_client.cohort import prepare_patients
from fedmarker_client.home import SiteHome

UNKNOWN_SITE = "unknown"

Scored = list[tuple[str, list[float | None]]]
"""Each patient's id, and their scores in the order of the model's `score_names`."""


def score_tables(
    model: ModelFile, data: Path, *, site: str | None, homes: Sequence[Path], cache: Path
) -> Scored:
    """An excluded patient's scores are None. `site` names a table's site, or picks one of many."""
    sources = find_sites(data)
    if site and None not in sources:
        sources = {name: s for name, s in sources.items() if name_key(name or "") == name_key(site)}
        if not sources:
            raise FedmarkerError(f"{data} has no site {site!r}. Correct --site, or leave it out.")
    scored: Scored = []
    for name, source in sources.items():
        table = source.read()
        patients = prepare_patients(
            name or site or UNKNOWN_SITE, table, model.parts(), cache=cache, device="auto"
        )
        for patient, error in patients.excluded.items():
            note(f"Patient {patient} has no score: {error}")
        frames = []
        for predictor in model.predictors:
            layout = predictor.view.layout
            unused = set(layout.table_columns()) - predictor.needed_columns()
            frames.append(patients.frame(layout, unused))
        _note_new_levels(patients, model)
        found = dict(zip(patients.table.ids, _score(model, frames, homes).tolist(), strict=True))
        scored += [(i, found.get(i, [None] * len(model.score_names()))) for i in table.ids]
    return scored


def score_case(
    model: ModelFile, files: CaseFiles, *, site: str | None, homes: Sequence[Path], cache: Path
) -> list[float]:
    """One patient's scores, from their scan alone."""
    needed = {name for predictor in model.predictors for name in predictor.needed_columns()}
    needed |= {f"image_{part.phase}" for part in model.parts() if part.phase}
    if needed or not model.parts():
        raise FedmarkerError(
            f"This model also needs the columns {', '.join(sorted(needed))}. "
            "Put the patient in a table and give it as --data."
        )
    extracted, frames, batches = {}, [], np.array([site or UNKNOWN_SITE])
    for part in model.parts():
        (features,) = extract_cohort([files], part.extractor, cache=cache, description="Scan")
        if isinstance(features, CaseError):
            raise features
        extracted[part] = [features]
    for layout in (predictor.view.layout for predictor in model.predictors):
        unused = [np.zeros(1) for column in layout.columns() if column.role != "image"]
        frames.append(image_frame(layout.source, extracted, batches, "auto", unused))
    scores: list[float] = _score(model, frames, homes)[0].tolist()
    return scores


def _score(model: ModelFile, frames: Sequence[Frame], homes: Sequence[Path]) -> Floats:
    """From a frame for each outcome. `homes` are site folders that may keep ComBat parameters."""
    scores = []
    for index, (predictor, frame) in enumerate(zip(model.predictors, frames, strict=True)):
        view = _with_kept_effects(predictor.view, homes)
        current = _respell_batches(frame, view)
        for step in view.steps:
            if index == 0 and isinstance(step, Harmonize):
                _note_harmonization(current, step)
            current = current.after(step)
        scores.append(current.values)
    return np.column_stack(scores)


def _with_kept_effects(view: View, homes: Iterable[Path]) -> View:
    name = adaptation_name(view)
    for path in (SiteHome(home).kept / name for home in homes):
        if path.exists():
            view = with_effects(view, decode(path.read_bytes(), BatchEffects).effects)
    return view


def _respell_batches(frame: Frame, view: View) -> Frame:
    parts = split_at_combat(view)
    known = {name_key(batch): batch for batch in parts[1].known} if parts else {}
    batches = [known.get(name_key(batch), batch) for batch in frame.batches]
    return replace(frame, batches=np.array(batches, np.str_))


def _note_harmonization(frame: Frame, combat: Harmonize) -> None:
    effects = combat.effects(frame)
    for batch, count in zip(*np.unique(frame.batches, return_counts=True), strict=True):
        if batch not in effects:
            note(
                f"Site {batch}: scored unharmonized, as the model has no ComBat parameters for it. "
                f"It knows {', '.join(combat.known)}."
            )
        elif batch not in combat.known:
            note(f"Site {batch}: harmonized with a shift and scale from these {count} patients.")


def _note_new_levels(patients: Patients, model: ModelFile) -> None:
    used = {
        column: levels
        for each in model.predictors
        for group in (each.view.layout.inputs, each.view.layout.covariates)
        for column, levels in group.categories.items()
        if levels and column in each.needed_columns()
    }
    for column, levels in used.items():
        if new := set(patients.levels(column).tolist()) - {"", *levels}:
            note(
                f"Column {column}: {', '.join(sorted(new))} counted as none of the values that "
                f"the model knows ({', '.join(levels)})."
            )
