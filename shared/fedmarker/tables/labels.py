"""A column of a patient table as an outcome. Untested is missing, never negative."""

import math
import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from fedmarker.tables.missing import MISSING
from fedmarker.tables.numbers import is_ambiguous, read_number
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable

Label = str | float | bool

_FAMILIES = {
    **dict.fromkeys(("true", "yes", "y", "positive", "pos", "+"), 1.0),
    **dict.fromkeys(("false", "no", "negative", "neg"), 0.0),
}
_NO_RESULT = frozenset(
    {"-", "--", "pending", "equivocal", "indeterminate", "inconclusive", "not_evaluable", "failed"}
)
_BOUND = re.compile(r"(<=|>=|<|>)(.+)")
_RANGE = re.compile(r"(.+?)(?:-|\u2013|\u2014|~|to)(.+)")


def binary_labels(
    table: PatientTable,
    column: str,
    *,
    positive: Label | None,
    negative: Label | None,
    at_least: float | None,
) -> NDArray[np.int8]:
    """1, 0, or -1 where the outcome is missing."""
    if at_least is not None:
        return _by_cut_off(table, column, at_least)
    return _by_name(table, column, positive, negative)


def class_labels(table: PatientTable, column: str, classes: Sequence[str]) -> NDArray[np.int8]:
    """Each cell's place among `classes`, or -1 where it is missing."""
    codes = dict.fromkeys(map(_meaning, MISSING), -1)
    codes |= {_meaning(name): code for code, name in enumerate(classes)}
    cells = table.cells(column)
    for row, cell in enumerate(cells):
        if _meaning(cell) not in codes:
            problem = (
                f"{cell!r} is none of the outcome's classes ({', '.join(classes)}). Correct the "
                "cell, empty it if there is no result, or map it under `labels:` in site.yaml."
            )
            raise table.fault("unreadable_label", row, column, problem)
    return np.array([codes[_meaning(cell)] for cell in cells], np.int8)


def graded_labels(table: PatientTable, column: str, cuts: Sequence[float]) -> NDArray[np.int8]:
    """How many of the cut-offs each cell reaches, or -1 where it is missing."""
    reached = np.sum([_by_cut_off(table, column, cut) for cut in cuts], axis=0)
    return np.asarray(reached.clip(-1), np.int8)


def _meaning(label: Label) -> str | float:
    """What all spellings of a label share: `1`, `1.0`, `Yes` and `pos` are 1.0."""
    key = name_key(str(label))
    number = read_number(key)
    return _FAMILIES.get(key, key) if number is None else number


def _by_name(
    table: PatientTable, column: str, positive: Label | None, negative: Label | None
) -> NDArray[np.int8]:
    cells = table.cells(column)
    meanings = [_meaning(cell) for cell in cells]
    given = {code: label for code, label in ((1, positive), (0, negative)) if label is not None}
    codes = {_meaning(label): code for code, label in (given or {1: 1, 0: 0}).items()}
    others = set(meanings) - set(codes) - MISSING
    if len(codes) == 1:
        [(known, code)] = codes.items()
        if known in (0.0, 1.0):
            codes[1.0 - float(known)] = 1 - code
        elif len(others) == 1 and others.isdisjoint(_NO_RESULT):
            other = others.pop()
            if not (isinstance(known, str) and other == code):  # "Positive" beside "Mutant"
                codes[other] = 1 - code
    if "+" in cells and 0.0 in codes:
        codes.setdefault("-", codes[0.0])
    unclear = [row for row, m in enumerate(meanings) if m not in codes and m not in MISSING]
    if unclear:
        values = sorted({cell for cell in cells if name_key(cell) not in MISSING})
        problem = (
            f"cannot tell whether {cells[unclear[0]]!r} is positive or negative. The column holds "
            f"{', '.join(map(repr, values[:8]))}{', ...' if len(values) > 8 else ''}. "
            "Correct the cell, empty it if there is no result, or give the study's outcome "
            "`positive:` and `negative:` values, or `at_least:`."
        )
        raise table.fault("unreadable_label", unclear[0], column, problem)
    return np.array([codes.get(meaning, -1) for meaning in meanings], dtype=np.int8)


def _by_cut_off(table: PatientTable, column: str, cut_off: float) -> NDArray[np.int8]:
    values, ranges = table.parse_numbers(column)
    _refuse_fractions(table, column, values, cut_off, any("%" in t for t in ranges.values()))
    labels = np.where(np.isnan(values), -1, values >= cut_off).astype(np.int8)
    for row, text in ranges.items():
        span = _span(text)
        if span is None or span[0] < cut_off <= span[1]:
            fault = "is neither a number nor a range" if span is None else "spans the cut-off"
            problem = (
                f"{text!r} {fault}, so it is unknown whether it is at least {cut_off:g}. "
                "Write the measured value, or leave the cell empty."
            )
            raise table.fault("unreadable_label", row, column, problem)
        labels[row] = span[0] >= cut_off
    return labels


def _span(text: str) -> tuple[float, float] | None:
    """The least and the greatest value that `<1%`, `1-49%` or `>=50` allows."""
    text = "".join(normalize("NFKC", text).split())
    text = text.replace("\u2264", "<=").replace("\u2265", ">=")
    if match := _BOUND.fullmatch(text):
        if (bound := _end(match[2])) is None:
            return None
        if match[1] == "<":
            bound = math.nextafter(bound, -math.inf)
        return (-math.inf, bound) if "<" in match[1] else (bound, math.inf)
    if match := _RANGE.fullmatch(text):
        low, high = _end(match[1]), _end(match[2])
        if low is not None and high is not None and low <= high:
            return low, high
    return None


def _end(text: str) -> float | None:
    return None if "," in text and is_ambiguous(text) else read_number(text)


def _refuse_fractions(
    table: PatientTable, column: str, values: NDArray[np.float64], cut_off: float, percents: bool
) -> None:
    """A spreadsheet stores a typed 50% as 0.5, which would fall under a cut-off of 1."""
    fractions = np.flatnonzero((values > 0) & (values < 1))
    if len(fractions) and not (values > 1).any() and (cut_off >= 1 or percents):
        row = int(fractions[0])
        if "%" not in (cell := table.cells(column)[row]):
            problem = (
                f"{cell!r} may stand for {100 * values[row]:g}%, since no value in the column is "
                f"above 1 and the cut-off is {cut_off:g}. Write percentages as plain numbers "
                "from 0 to 100, in cells that are not formatted as percentages."
            )
            raise table.fault("ambiguous_number", row, column, problem)
