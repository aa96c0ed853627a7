"""A site's patients in small groups of similar ones: one grouping for a whole study.

It depends on the plan and the site's data, never on a task. So two prototypes of a site cover the
same patients or none in common, whichever split, model or outcome asks for them.
"""

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import scipy
from numpy.typing import NDArray

from fedmarker.methods.view import Floats, Split

if TYPE_CHECKING:
    from fedmarker.study.site_data import SiteData

Indices = NDArray[np.int64]
LEFT_OVER = -1
MOST_GROUPS = 500
"""Over all sites. Groups grow to keep to it."""
MOST_ROWS = 2000
"""In its place at `min_cell: 1`."""
_MOST_COMBINATIONS = 1021
_NEAR_TIE = 1e-10


def is_lone(site: "SiteData") -> bool:
    return len(site.plan.sites.train) == 1


def stands_alone(site: "SiteData") -> bool:
    """Whether the site's part of a sum shows, so that others' patients cannot cover for its own."""
    return is_lone(site) or site.plan.validation.leave_one_site_out or not site.plan.masking


def parting_folds(site: "SiteData") -> Indices:
    """Each patient's fold, where the releases of two splits can differ by one. Otherwise 0."""
    plan = site.plan
    holds_folds = plan.searches() and not plan.validation.nests_sites(plan.sites.train)
    whole = is_lone(site) or (plan.validation.leave_one_site_out and not holds_folds)
    return np.zeros_like(site.folds) if whole else site.folds


@dataclass(frozen=True)
class Grouping:
    groups: Indices
    """Each patient's, or `LEFT_OVER` if too few here share their fold and outcomes."""
    blocks: Indices
    """For each outcome, and then for all together, each patient's fold and class as a number."""
    per_outcome: int
    block_count: int

    def left_over(self) -> Indices:
        """How many patients of each block are in no group."""
        blocks = self.blocks[:, self.groups == LEFT_OVER]
        return np.bincount(blocks[blocks >= 0], minlength=self.block_count)

    def topped_up(self, short: Indices) -> Indices:
        """The groups, once each of those blocks has given up its first to the left-over."""
        groups, grouped = self.groups.copy(), self.groups != LEFT_OVER
        for block in short:
            if len(own := self.groups[(self.blocks == block).any(axis=0) & grouped]):
                groups[self.groups == own.min()] = LEFT_OVER
        return groups


def too_few(counts: Indices, min_cell: int) -> Indices:
    return np.flatnonzero((counts > 0) & (counts < min_cell))


_KEPT: WeakKeyDictionary["SiteData", tuple[Floats, dict[Split, Grouping]]] = WeakKeyDictionary()


def grouping(site: "SiteData", split: Split) -> Grouping:
    """A lone site groups each split's training patients anew, as only its final model leaves."""
    if site not in _KEPT:
        _KEPT[site] = _all_inputs(site), {}
    inputs, kept = _KEPT[site]
    split = split if is_lone(site) else Split()
    if split not in kept:
        kept[split] = _group(site, inputs, site.labelled & ~site.held_out(split))
    return kept[split]


def _group(site: "SiteData", inputs: Floats, rows: NDArray[np.bool_]) -> Grouping:
    plan, folds = site.plan, parting_folds(site)
    labels = np.array(list(site.labels.values()), np.int64)
    most = MOST_GROUPS if plan.min_cell > 1 else MOST_ROWS
    size = max(plan.min_cell, ceil(site.labelled.sum() * len(plan.sites.train) / most))
    strata = np.unique(np.vstack([folds, labels]), axis=1, return_inverse=True)[1]
    by_id = np.argsort(site.patients.table.ids)
    groups = np.full(len(folds), LEFT_OVER)
    for stratum in np.unique(strata[rows]):
        members = by_id[(rows & (strata == stratum))[by_id]]
        if len(members) >= plan.min_cell:
            groups[members] = groups.max() + 1 + similar_groups(inputs[members], size)
    blocks, each, count = _blocks(site, folds, labels)
    return Grouping(groups, np.where(rows, blocks, -1), each, count)


def _blocks(site: "SiteData", folds: Indices, labels: Indices) -> tuple[Indices, int, int]:
    plan = site.plan
    classes = max(len(outcome.class_names) for outcome in plan.outcomes)
    fold_count = plan.validation.fold_count(inner=plan.uses_inner_folds)
    each, count = fold_count * classes, fold_count * classes * len(labels)
    blocks = np.where(
        labels >= 0, np.arange(0, count, each)[:, None] + folds * classes + labels, -1
    )
    if len(labels) == 1:
        return blocks, each, count
    # Two outcomes' merged prototypes can differ by the patients of one combination of classes.
    kinds, joint = min((classes + 1) ** len(labels), _MOST_COMBINATIONS), np.zeros_like(folds)
    for own in labels:
        joint = (joint * (classes + 1) + own + 1) % kinds
    return np.vstack([blocks, count + folds * kinds + joint]), each, count + fold_count * kinds


def similar_groups(values: Floats, size: int) -> Indices:
    """From the outermost row inwards, each takes its nearest. The last few join a group nearby."""
    count = max(1, len(values) // size)
    if count == 1 or size == 1:
        return np.arange(len(values)) % count
    known = np.isfinite(values)
    means = values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, values, means)
    varied = filled[:, np.ptp(filled, axis=0) > 0]
    scaled = varied / varied.std(axis=0)
    groups, made = np.full(len(values), LEFT_OVER), 0
    for row in np.argsort(-_remoteness(scaled), kind="stable"):
        if groups[row] == LEFT_OVER and made < count:
            free = np.flatnonzero(groups == LEFT_OVER)
            nearest = np.argsort(_distances(scaled[[row]], scaled)[0, free], kind="stable")
            groups[free[nearest[:size]]] = made
            made += 1
    rest, placed = groups == LEFT_OVER, groups != LEFT_OVER
    groups[rest] = groups[placed][_distances(scaled[rest], scaled[placed]).argmin(axis=1)]
    return groups


def _distances(rows: Floats, others: Floats) -> Floats:
    squares: Floats = scipy.spatial.distance.cdist(rows, others, "sqeuclidean")
    return squares


def _remoteness(rows: Floats) -> Floats:
    """Each row's total distance from the others. Only near ties are added up pair by pair."""
    squares = np.square(rows - rows.mean(axis=0)).sum(axis=1)
    totals: Floats = len(rows) * squares + squares.sum()
    order = np.argsort(totals)
    close = np.diff(totals[order]) <= _NEAR_TIE * totals[order[1:]]
    tied = np.union1d(order[:-1][close], order[1:][close])
    distinct, which = np.unique(rows[tied], axis=0, return_inverse=True)
    totals[tied] = np.array([_distances(row[None], rows).sum() for row in distinct])[which]
    return totals


def _all_inputs(site: "SiteData") -> Floats:
    """Those of every model in the plan, before any fitted step."""
    from fedmarker.study.columns import match_inputs
    from fedmarker.study.patients import stacked

    plan, patients, table = site.plan, site.patients, site.patients.table
    sources = (variant.source for model in plan.models.values() for variant in model.variants())
    parts = dict.fromkeys(part for source in sources if source for part in source.feature_parts())
    columns = [stacked(part.extractor, patients.extracted[part]) for part in parts]
    for name in filter(table.find, match_inputs(plan, plan.input_patterns(), table.columns)):
        if table.kind(name) == "number":
            columns.append(table.parse_numbers(name)[0])
        else:
            levels = patients.levels(name)
            names, counts = np.unique(levels, return_counts=True)
            columns.append((levels[:, None] == names[counts >= plan.min_cell]).astype(np.float64))
    return np.column_stack([np.empty((len(table), 0)), *columns])
