"""Which of a table's columns a plan's names and wildcards stand for."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from fedmarker.tables.rows import name_key

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan

BOOKKEEPING = frozenset({"patient_id", "site", "image", "mask", "roi"})
"""Columns that are never an input."""


def match_columns(patterns: Iterable[str], columns: Iterable[str]) -> list[str]:
    """In the patterns' order. A name without a wildcard stands for itself, present or not."""
    candidates = {name_key(name): name for name in columns}
    matched: dict[str, str] = {}
    for pattern in patterns:
        if "*" not in pattern:
            matched.setdefault(name_key(pattern), pattern)
            continue
        # Atomic groups keep a pattern of many stars from backtracking.
        first, *middle, last = map(re.escape, name_key(pattern).split("*"))
        wildcard = re.compile(first + "".join(f"(?>.*?{part})" for part in middle) + f".*{last}")
        for key, name in candidates.items():
            if wildcard.fullmatch(key):
                matched.setdefault(key, name)
    return list(matched.values())


def match_inputs(plan: "Plan", patterns: Iterable[str], columns: Iterable[str]) -> list[str]:
    """A wildcard passes over the outcomes, reports and the table's bookkeeping."""
    others = map(name_key, (plan.validation.column or "", *plan.report_columns()))
    reserved = {*BOOKKEEPING, *plan.outcome_columns(), *others}
    return match_columns(patterns, (name for name in columns if name_key(name) not in reserved))


def used_columns(plan: "Plan", columns: Iterable[str]) -> list[str]:
    """All that the plan reads, but for ids and files."""
    others = [plan.validation.column, *(combat.batch for combat in plan.combats())]
    others += [each.scanner for model in plan.saved().values() for each in model.reads]
    columns = list(columns)
    inputs = match_inputs(plan, plan.input_patterns(), columns)
    evaluation, present = plan.evaluation, set(map(name_key, columns))
    reported = (*plan.survival_columns(), *(evaluation.baseline or ()), *evaluation.subgroups)
    others += [name for name in reported if name_key(name) in present]
    return [*plan.label_columns(), *inputs, *plan.report_columns(), *filter(None, others)]
