"""Tries to work a small count out of all that a site shows of a column."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import LinearConstraint, milp

from fedmarker.evaluation.baseline.cells import number_cell
from fedmarker.evaluation.baseline.release import describe_column

SHAPES = st.tuples(st.integers(2, 5), st.integers(2, 3))
TABLES = arrays(np.int64, SHAPES, elements=st.integers(0, 9), fill=st.nothing())


def released(table, min_cell, text):
    """Row 0 is the missing ones, and a column is a class."""
    flat = np.repeat(np.arange(table.size), table.ravel())
    codes, labels = np.divmod(flat, table.shape[1])
    column = [str(c) if c else "" for c in codes] if text else np.where(codes, codes, np.nan)
    classes = [np.flatnonzero(labels == label) for label in range(table.shape[1])]
    return describe_column(column, classes, min_cell)


def known_sums(table, cells, min_cell):
    """Each as its members, least and most. Class sizes and shared levels leave elsewhere."""
    rows, columns = np.indices(table.shape)
    sums = [(columns == label, size, size) for label, size in enumerate(table.sum(axis=0))]
    for row, total in list(enumerate(table.sum(axis=1)))[1:]:
        sums += [(rows == row, min_cell, np.inf)] * int(total >= min_cell)
    for label, cell in enumerate(cells):
        own = (columns == label) | (len(cells) == 1)
        shown = {int(level): count for level, count in cell.counts.items()}
        shown |= {0: cell.missing} if any(each.missing for each in cells) else {}
        sums += [(own & (rows == row), count, count) for row, count in shown.items()]
        sums.append((own & ~np.isin(rows, list(shown)), cell.withheld, cell.withheld))
    return sums


def recovered(table, sums, min_cell):
    """The small cells that an integer program leaves one value."""
    members, least, most = zip(*sums, strict=True)
    known = LinearConstraint(np.reshape(members, (len(sums), -1)).astype(float), least, most)
    # A cell that is its whole class repeats a count that is released anyway.
    small = (table > 0) & (table < min_cell) & (table < table.sum(axis=0))
    found = []
    for place in np.flatnonzero(small):
        aim = np.eye(table.size)[place]
        low, high = (s * milp(s * aim, constraints=known, integrality=1).fun for s in (1, -1))
        assert low - 1e-6 <= table.flat[place] <= high + 1e-6
        found += [place] * (high - low < 0.5)
    return found


@settings(max_examples=150)
@given(TABLES, st.integers(2, 5), st.booleans())
@example(np.array([[1, 0], [20, 20], [9, 9]]), 3, False)
@example(np.array([[0, 0], [20, 20], [1, 9]]), 3, False)
def test_no_small_cell_follows_from_the_margins(table, min_cell, text):
    if table.sum() < min_cell:
        return
    column = released(table, min_cell, text)
    assert column.holds != "numbers"
    for cell in column.cells:
        assert not any(
            0 < n < min_cell for n in (cell.missing, cell.withheld, *cell.counts.values())
        )
    assert not recovered(table, known_sums(table, column.cells, min_cell), min_cell)


def test_the_program_does_recover_a_cell_that_is_only_blanked():
    table = np.array([[0, 0], [20, 20], [1, 9]])
    cells = released(table, 1, text=True).cells
    sums = [own for own in known_sums(table, cells, 3) if own[1] != 1]
    assert recovered(table, sums, 3) == [4]


@pytest.mark.parametrize("min_cell", [2, 3, 5])
@pytest.mark.parametrize("size", [5, 6, 8, 11, 16, 40])
def test_a_few_missing_or_known_numbers_look_like_another_count(min_cell, size):
    def counts(missing):
        values = np.where(np.arange(size) < missing, np.nan, np.sqrt(np.arange(size)))
        cell = number_cell(values, min_cell)
        sizes = cell.groups.sizes.tolist() if cell.groups else []
        assert min(sizes, default=min_cell) >= min_cell
        assert sum(sizes) + cell.missing + cell.withheld == size
        # Those set aside could be found by subtracting from a mean of all.
        assert not (sizes and 0 < size - missing - sum(sizes) < min_cell)
        return cell.missing, cell.withheld

    seen = [counts(missing) for missing in range(size + 1)]
    for small in range(1, min_cell):
        assert seen.count(seen[small]) > 1
        assert seen.count(seen[size - small]) > 1
