"""A site's part of the baseline table."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.evaluation.baseline.cells import Cell, level_cells, number_cell
from fedmarker.evaluation.baseline.columns import as_levels, baseline_columns, patterns, read_column
from fedmarker.federation.task import Answer, SiteTask
from fedmarker.federation.wire import Message
from fedmarker.methods.view import Floats
from fedmarker.tables.table import PatientTable

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan
    from fedmarker.study.site_data import SiteData


Detail = Literal["nothing", "totals", "classes"]
DETAILS: tuple[Detail, ...] = get_args(Detail)


class SiteColumn(Message):
    holds: Literal["numbers", "codes", "text"]
    cells: tuple[Cell, ...]
    """One for each class, or else one for all patients. Never both, which could be subtracted."""


class SiteBaseline(Answer):
    kind = "site_baseline"
    columns: dict[str, SiteColumn]


def readable(plan: "Plan", table: PatientTable) -> Iterator[tuple[str, Floats | list[str]]]:
    for name in baseline_columns(plan, table.columns):
        with suppress(LocalError):
            yield name, read_column(plan, table, name)


def safe_detail(site: "SiteData") -> Detail:
    """The most that the other training sites may show.

    Their tables, taken from the masked fitting sums, leave this site's own sums.
    """
    plan = site.plan
    if not (site.trains and len(plan.sites.train) > 1 and patterns(plan)):
        return "classes"
    labels = site.labels[plan.outcomes[0].key]
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    if 0 < sizes.sum() < plan.min_cell:
        return "nothing"
    return "totals" if (sizes < plan.min_cell).any() else "classes"


def describe_column(
    column: Floats | list[str], classes: list[NDArray[np.intp]], min_cell: int
) -> SiteColumn:
    """`classes` has each one's rows."""
    everyone = [np.concatenate(classes)]
    if any(0 < len(rows) < min_cell for rows in classes):
        classes = everyone
    text = isinstance(column, list)
    # Patients who are not described must not make a 0/1 column pass for a measurement.
    own = np.asarray(column)[everyone[0]]
    levels = as_levels(own.tolist() if text else own)
    if levels is None:
        cells = tuple(number_cell(np.asarray(column)[rows], min_cell) for rows in classes)
        return SiteColumn(holds="numbers", cells=cells)
    by_row = dict(zip(everyone[0], levels, strict=True))
    cells = level_cells([[by_row[row] for row in rows] for rows in classes], min_cell)
    if any(cell.withheld for cell in cells):
        together = level_cells([levels], min_cell)
        cells = cells if cells[0].counts and together[0].withheld else together
    return SiteColumn(holds="text" if text else "codes", cells=cells)


class DescribeBaseline(SiteTask[SiteBaseline]):
    kind = "describe_baseline"
    releases = (
        "For the baseline table, by class of the first outcome: each column's missing count, and "
        "either its count of each value, or its mean, SD and the means of groups of patients in "
        "order of value. Small counts are merged. These are this site's own, and are not masked."
    )
    by_class: bool = True
    """If set, the site still decides whether its classes are large enough."""

    def run(self, site: "SiteData") -> SiteBaseline:
        plan, table = site.plan, site.patients.table
        labels = site.labels[plan.outcomes[0].key]
        order = np.argsort([zlib.crc32(own.encode()) for own in table.ids], kind="stable")
        classes = [order[labels[order] == own] for own in range(len(plan.outcomes[0].class_names))]
        if not self.by_class:
            classes = [np.concatenate(classes)]
        columns = readable(plan, table) if (labels >= 0).sum() >= plan.min_cell else ()
        return SiteBaseline(
            columns={name: describe_column(own, classes, plan.min_cell) for name, own in columns}
        )
