"""Patient tables that fit a plan, for a check that is given none."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedmarker.planning.stand_in import marker_columns
from fedmarker.study.declared import DeclaredColumn
from fedmarker.study.outcome import Outcome
from fedmarker.study.plan import Plan
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import TableSource
from fedmarker.tables.table import PatientTable

WILDCARD_COLUMNS = 10

Columns = dict[str, Any]


def made_up_tables(
    plan: Plan, patients: int, prevalence: float, folder: Path
) -> dict[str, PatientTable]:
    """The sites share the patients equally."""
    tables, sites = {}, plan.sites.all
    for place, site in enumerate(sites):
        size = len(range(place, patients, len(sites)))
        columns = _columns(plan, site, size, prevalence, np.random.default_rng(place))
        with (folder / f"{place}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        tables[site] = TableSource(path=folder / f"{place}.csv").read()
    return tables


def _columns(
    plan: Plan, site: str, size: int, prevalence: float, rng: np.random.Generator
) -> Columns:
    """By `name_key`. A column that serves two ends gets the stricter one's values."""
    shares = (np.arange(size) + 0.5) / size
    patterns = [*plan.input_patterns(), *(plan.evaluation.baseline or ())]
    spelt = (name.replace("*", str(n)) for name in patterns for n in range(WILDCARD_COLUMNS))
    names = list(dict.fromkeys([*spelt, *plan.evaluation.subgroups]))
    values = marker_columns(shares > 1 - prevalence, len(names), rng).T.round(3)
    columns: Columns = dict(zip(names, values, strict=True))
    columns |= {name: _declared(own, size, rng) for name, own in plan.columns.items()}
    for report in plan.reports():
        phrases = [own[0] for own in report.terms.values()]
        columns[report.column] = [". ".join(rng.choice(phrases, 2)) for _ in range(size)]
    for combat in (combat for combat in plan.combats() if combat.batch):
        scanner = (combat.reference or "").removeprefix(f"{site}/") * combat.refers_to(site)
        columns[str(combat.batch)] = [scanner or "scanner"] * size
    for survival in plan.survivals():
        columns[survival.time] = rng.integers(1, 100, size)
        columns[survival.event] = rng.integers(2, size=size)
    if plan.validation.column:
        columns[plan.validation.column] = 1 + np.arange(size) % (plan.validation.folds or 1)
    for column in dict.fromkeys(plan.label_columns()):
        reading = [outcome for outcome in plan.outcomes if outcome.column == column]
        own = shares if column == plan.outcomes[0].column else rng.permutation(shares)
        columns[column] = _label_cells(reading, own, prevalence)
    keyed = {name_key(name): cells for name, cells in columns.items()}
    return keyed | {"patient_id": [f"{site}-{row}" for row in range(size)]}


def _declared(column: DeclaredColumn, size: int, rng: np.random.Generator) -> NDArray[Any]:
    if column.bounds:
        return rng.uniform(*column.bounds, size)
    return rng.choice(column.levels or (), size)


def _label_cells(
    outcomes: list[Outcome], shares: NDArray[np.float64], prevalence: float
) -> NDArray[Any]:
    """Of the outcomes that read one column. More than two classes are equally common."""
    first = outcomes[0]
    cuts = {cut for each in outcomes for cut in (*each.cuts, each.at_least) if cut is not None}
    cells: list[Any] = [min(cuts) - 1, *sorted(cuts)] if cuts else list(first.classes)
    cells = cells or [
        first.negative or ("1" if first.positive == "0" else "0"),
        first.positive or ("0" if first.negative == "1" else "1"),
    ]
    places = shares > 1 - prevalence if len(cells) == 2 else shares * len(cells)
    chosen: NDArray[Any] = np.array(cells)[places.astype(int)]
    return chosen
