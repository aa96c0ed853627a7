"""A table's cells, held by column in about as much memory as the file takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.tables.numbers import CELL_BREAK, decimal_marks
from fedmarker.tables.rows import read_rows

MAX_ROWS = 1_000_000
MAX_COLUMNS = 50_000
_CELLS_PER_BLOCK = 400_000
_FEW = 0.25
"""Below this share of the rows, cutting their cells out is faster than splitting the column."""


@dataclass(frozen=True, eq=False)
class Grid:
    path: Path
    header: list[str]
    row_numbers: list[int]
    packed: list[str]
    """One string per column: its cells, joined by CELL_BREAK."""
    overlong: set[int]
    """Rows with a value past the header's last name. Their cells may have shifted."""
    _starts: dict[int, NDArray[np.unsignedinteger]] = field(default_factory=dict, repr=False)

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        packed = self.packed[column]
        if rows is None or len(rows) >= _FEW * len(self.row_numbers):
            cells = packed.split(CELL_BREAK)
            return cells if rows is None else [cells[row] for row in rows]
        if column not in self._starts:
            starts = np.cumsum([0, *(len(cell) + 1 for cell in packed.split(CELL_BREAK))])
            self._starts[column] = starts.astype(np.min_scalar_type(starts[-1]))
        starts, at = self._starts[column], np.fromiter(rows, np.intp, len(rows))
        spans = zip(starts[at].tolist(), (starts[at + 1] - 1).tolist(), strict=True)
        return [packed[start:end] for start, end in spans]

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the file shows anywhere."""
        return set().union(*map(decimal_marks, self.packed))


def read_grid(path: Path, id_column: str) -> Grid:
    if not path.is_file():
        raise LocalError("missing_table", f"There is no table at {path}. Check the path.")
    status = path.stat()
    return _read_grid(path, id_column, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=1)
def _read_grid(path: Path, id_column: str, version: tuple[int, ...]) -> Grid:
    """Cached by the file's `version`, since the sites of a simulation may share one table."""
    rows = read_rows(path, id_column)
    _, first = next(rows)
    header = [name.strip() for name in first]
    while not header[-1]:
        header.pop()
    width = len(header)
    _check_limit(path, width, MAX_COLUMNS, "columns")

    numbers: list[int] = []
    overlong = set()
    pieces: list[list[str]] = [[] for _ in header]
    filled = (row for row in rows if row[1] != first and any(map(str.strip, row[1])))
    while block := list(islice(filled, _CELLS_PER_BLOCK // width)):
        for number, cells in block:
            if any(map(str.strip, cells[width:])):
                overlong.add(len(numbers))
            cells[width:] = [""] * (width - len(cells))
            numbers.append(number)
        _check_limit(path, len(numbers), MAX_ROWS, "rows")
        for piece, column in zip(pieces, zip(*(c for _, c in block), strict=True), strict=True):
            piece.append(CELL_BREAK.join(column))
    if not numbers:
        raise LocalError("empty_table", f"{path} has a header but no patients. Add a row for each.")
    packed = []
    for piece in pieces:
        packed.append(CELL_BREAK.join(piece))
        piece.clear()
    return Grid(path, header, numbers, packed, overlong)


def _check_limit(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LocalError(
            "table_too_large",
            f"{path} has more than {limit:,} {what}, which is the limit. "
            f"Leave out the {what} that the study does not use.",
        )
