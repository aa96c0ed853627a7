"""A hash of each patient's cells, made once for each version of a table's file."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from weakref import WeakKeyDictionary

from fedmarker.tables.grid import CELLS_PER_BLOCK, Grid
from fedmarker.tables.table import PatientTable

_Begun = list["hashlib._Hash"]
_LATEST: WeakKeyDictionary[Grid, dict[Hashable, tuple[Hashable, _Begun]]] = WeakKeyDictionary()
"""For each site's rows of a file: how they were last read, and their unfinished hashes."""


class RowHashes:
    """The SHA-256 of each row's JSON, `[[cell, ...], more, ...]`."""

    def __init__(self, table: PatientTable, columns: Sequence[str]) -> None:
        grid, rows, reading = table.origin(columns)
        latest = _LATEST.setdefault(grid, {})
        known = latest.get(rows)
        if known is None or known[0] != reading:
            known = latest[rows] = (reading, _begin(table, columns))
        self._begun = known[1]

    def finish(self, row: int, more: Sequence[object]) -> str:
        own = self._begun[row].copy()
        own.update(json.dumps([[], *more]).removeprefix("[[").encode())
        return own.hexdigest()


def _begin(table: PatientTable, columns: Sequence[str]) -> _Begun:
    """A few columns at a time, since a cell takes eight times its size as a Python string."""
    begun = [hashlib.sha256(b"[[") for _ in range(len(table))]
    width = max(1, CELLS_PER_BLOCK // max(len(table), 1))
    for start in range(0, len(columns), width):
        block = zip(*map(table.cells, columns[start : start + width]), strict=True)
        for own, cells in zip(begun, block, strict=True):
            own.update(f"{', ' if start else ''}{json.dumps(cells)[1:-1]}".encode())
    return begun
