"""Which of a site's columns are in the baseline table, and how each is read."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.methods.view import Floats
from fedmarker.privacy.levels import MAX_LEVELS, level_of, looks_identifying, shared_levels
from fedmarker.study.columns import match_inputs
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan

MAX_BY_DEFAULT = 30
MAX_CODES = 10
_LARGEST = 1e100
_IDENTIFYING_NAME = re.compile(r"(?<![a-z])(id|uid|mrn|accession|date|dob|birthdate)(?![a-z])")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def patterns(plan: "Plan") -> tuple[str, ...]:
    """A private model's inputs are described only if the plan names them."""
    if plan.evaluation.baseline is not None:
        return plan.evaluation.baseline
    plain = (model for model in plan.models.values() if not model.is_private)
    return tuple(name for model in plain for name in model.input_columns())


def baseline_columns(plan: "Plan", columns: Iterable[str]) -> list[str]:
    """Those of them that the plan asks for."""
    columns = list(columns)
    names, present = match_inputs(plan, patterns(plan), columns), set(map(name_key, columns))
    if plan.evaluation.baseline is None and len(names) > MAX_BY_DEFAULT:
        return []
    return [name for name in names if name_key(name) in present]


def is_coded(values: Floats) -> bool:
    """Whether they are so few kinds that their moments would give each one's count."""
    kinds = np.unique(values)
    if len(kinds) <= 3:
        return True
    repeated = np.ptp(kinds) <= MAX_CODES or 2 * len(kinds) <= len(values)
    return bool(len(kinds) <= MAX_CODES and repeated and (kinds % 1 == 0).all())


def read_column(plan: "Plan", table: PatientTable, name: str) -> Floats | list[str]:
    """Numbers, or levels that are empty where missing. Refuses what must not be described."""
    declared = plan.declared().get(name_key(name))
    if (declared and declared.levels) or table.kind(name) == "text":
        texts = list(map(level_of, table.texts(name)))
        shared, kinds = shared_levels(texts, plan.min_cell), set(texts) - {""}
        mostly = 2 * sum(map(looks_identifying, kinds)) > len(kinds)
        _refuse(table, name, mostly or any(map(looks_identifying, shared)))
        _refuse(table, name, len(shared) > MAX_LEVELS)
        return texts
    values = table.numbers(name)
    known = values[~np.isnan(values)]
    dates = len(known) > 0 and all(_COMPACT_DATE.fullmatch(f"{value:.0f}") for value in known)
    _refuse(table, name, dates or bool((abs(known) > _LARGEST).any()))
    return values


def _refuse(table: PatientTable, name: str, identifying: bool) -> None:
    if identifying or _IDENTIFYING_NAME.search(name_key(name)):
        raise LocalError(
            "identifying_column",
            f"By its name or values, column {name!r} of {table.path} holds identifiers, dates, "
            "paths or free text. Take it out of `evaluation.baseline`, or recode or rename it.",
        )


def as_levels(column: Floats | list[str]) -> list[str] | None:
    """None for numbers that are not codes."""
    if isinstance(column, list):
        return column
    if not is_coded(column[~np.isnan(column)]):
        return None
    return ["" if np.isnan(value) else level_of(repr(value + 0.0)) for value in column.tolist()]


def check_named(plan: "Plan", table: PatientTable) -> None:
    """Before any training. A default column that fails is only left out of the table."""
    for name in baseline_columns(plan, table.columns) if plan.evaluation.baseline else ():
        read_column(plan, table, name)
