"""The first round: each site prepares its patients and says what it has."""

from collections import Counter
from typing import Literal

import numpy as np

from fedmarker import __version__
from fedmarker.errors import FedmarkerError, LocalError
from fedmarker.evaluation.baseline.columns import check_named
from fedmarker.evaluation.baseline.release import Detail, safe_detail
from fedmarker.evaluation.survival.follow_up import read_follow_up
from fedmarker.federation.task import Answer, SiteTask
from fedmarker.federation.wire import Message
from fedmarker.methods.view import Layout, TableColumns
from fedmarker.options import unknown
from fedmarker.privacy.blocks import check_own_blocks
from fedmarker.privacy.levels import MAX_LEVELS, level_of, looks_identifying, shared_levels
from fedmarker.study.columns import BOOKKEEPING, match_inputs
from fedmarker.study.declared import DeclaredColumn
from fedmarker.study.model import Model
from fedmarker.study.plan import Plan
from fedmarker.study.saved_inputs import check_coding
from fedmarker.study.site_data import SiteData
from fedmarker.tables.rows import name_key


class ColumnSummary(Message):
    name: str
    holds: Literal["number", "text", "empty"]
    levels: tuple[str, ...] = ()


class Description(Answer):
    kind = "description"
    software: str
    included: int
    excluded: dict[str, int]
    columns: tuple[ColumnSummary, ...]
    baseline_detail: Detail = "classes"


def software(plan: Plan) -> str:
    """What must be the same at every site."""
    settings = dict.fromkeys(part.extractor.fingerprint() for part in plan.parts())
    return " ".join([__version__, *settings])


class Describe(SiteTask[Description]):
    kind = "describe"
    releases = (
        "The software version, the number of patients included and excluded by cause, the names "
        "of the study's columns, and those text values that enough patients share. For a "
        "baseline table, whether a class has very few training patients here."
    )

    def run(self, site: SiteData) -> Description:
        return self.of_table(site).model_copy(update={"software": software(site.plan)})

    def of_table(self, site: SiteData) -> Description:
        """All but `software`, which needs the pretrained weights."""
        check_own_blocks(site)
        plan, patients = site.plan, site.patients
        excluded = Counter(error.code for error in patients.excluded.values())
        excluded += Counter(outcome_missing=int((~site.labelled).sum()))
        names = match_inputs(plan, plan.input_patterns(), patients.table.columns)
        read_follow_up(site)
        for column in plan.report_columns():
            patients.table.cells(column)
        check_coding(plan, patients.table)
        check_named(plan, patients.table)
        declared = plan.declared()
        return Description(
            software="",
            included=int(site.labelled.sum()),
            excluded=dict(sorted(excluded.items())),
            columns=tuple(_summarize(site, name, declared.get(name_key(name))) for name in names),
            baseline_detail=safe_detail(site),
        )


def _summarize(site: SiteData, name: str, declared: DeclaredColumn | None) -> ColumnSummary:
    table = site.patients.table
    if declared and declared.levels and name_key(name) not in BOOKKEEPING:
        known = np.isin(site.patients.levels(name), ["", *map(level_of, declared.levels)])
        for row in map(int, np.flatnonzero(~known)):
            problem = (
                f"{table.cells(name)[row]!r} is none of the plan's levels "
                f"({', '.join(declared.levels)}). Correct it, or leave the cell empty."
            )
            raise table.fault("undeclared_level", row, name, problem)
        return ColumnSummary(name=name, holds="text")
    if declared:
        table.numbers(name)
    holds = table.kind(name)
    texts = site.patients.levels(name) if holds == "text" else np.array([], np.str_)
    levels = shared_levels(texts.tolist(), site.plan.min_cell)
    if name_key(name) in BOOKKEEPING or any(map(looks_identifying, levels)):
        raise LocalError(
            "identifying_column",
            f"Column {name!r} of {table.path} holds what look like identifiers, dates, paths or "
            "free text, which must not leave the site. Take it out of the study, or recode it.",
        )
    if len(levels) > MAX_LEVELS:
        raise LocalError(
            "too_many_levels",
            f"Column {name!r} of {table.path} has over {MAX_LEVELS} text values. Group them.",
        )
    return ColumnSummary(name=name, holds=holds, levels=levels if site.trains else ())


def check_software(plan: Plan, sites: dict[str, Description]) -> None:
    for name, site in sites.items():
        if site.software != software(plan):
            raise FedmarkerError(
                f"Site {name} runs another version or other feature settings ({site.software!r}) "
                f"than the coordinator ({software(plan)!r}). Install the same release, and fetch "
                "the same pretrained weights, everywhere."
            )


def check_declared(plan: Plan, sites: dict[str, Description]) -> None:
    used = {name_key(c.name): c.name for site in sites.values() for c in site.columns}
    for name in plan.columns:
        if name_key(name) not in used:
            raise FedmarkerError(
                f"In the plan's `columns:`, {unknown('input', name, used.values())}"
            )


def agree_layout(plan: Plan, model: Model, sites: dict[str, Description]) -> Layout:
    offered = [column.name for site in plan.sites.train for column in sites[site].columns]
    inputs = match_inputs(plan, model.input_columns(), offered)
    if model.privacy and (advice := plan.ask_to_declare(inputs)):
        raise FedmarkerError(advice)
    return Layout(
        source=model.source,
        inputs=_agree_columns(plan, model.input_columns(), sites),
        covariates=_agree_columns(plan, model.covariates(), sites),
        batch=model.batch(),
        report=model.report,
    )


def _agree_columns(
    plan: Plan, patterns: tuple[str, ...], sites: dict[str, Description]
) -> TableColumns:
    offered = [column.name for site in plan.sites.train for column in sites[site].columns]
    for pattern in patterns:
        if "*" in pattern and not match_inputs(plan, [pattern], offered):
            raise FedmarkerError(
                f"No column of the training sites matches {pattern!r}. Correct it."
            )
    by_site = {
        name: {name_key(column.name): column for column in site.columns}
        for name, site in sites.items()
    }
    numbers, categories, bounds, declared = [], {}, {}, plan.declared()
    for name in match_inputs(plan, patterns, offered):
        key = name_key(name)
        if lacking := [site for site, columns in by_site.items() if key not in columns]:
            raise FedmarkerError(
                f"Site {lacking[0]} has no column {name!r}. Add it there (it may be empty), map it "
                "in that site's site.yaml, or take it out of the study."
            )
        holders = {columns[key].holds: site for site, columns in by_site.items()}
        if {"text", "number"} <= holders.keys():
            raise FedmarkerError(
                f"Column {name!r} holds text at site {holders['text']} and numbers at site "
                f"{holders['number']}. Code it the same way at every site."
            )
        levels = {level for site in plan.sites.train for level in by_site[site][key].levels}
        if key in declared:
            levels = set(map(level_of, declared[key].levels or ()))
            if limits := declared[key].bounds:
                bounds[name] = limits
        if levels:
            categories[name] = tuple(sorted(levels))
        elif "text" in holders:
            categories[name] = ()
        else:
            numbers.append(name)
    return TableColumns(numbers=tuple(numbers), categories=categories, bounds=bounds)
