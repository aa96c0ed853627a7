"""A hash of each patient's cells, made once for each version of a table's file."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from weakref import WeakKeyDictionary

from fedmarker.tables.grid import Grid
from fedmarker.tables.table import PatientTable

_BLOCK_COLUMNS = 32
"""So many are split into cells at a time, and stay in the processor's cache."""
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
    begun = [hashlib.sha256(b"[[") for _ in range(len(table))]
    for start in range(0, len(columns), _BLOCK_COLUMNS):
        block = zip(*map(table.cells, columns[start : start + _BLOCK_COLUMNS]), strict=True)
        for own, cells in zip(begun, block, strict=True):
            own.update(f"{', ' if start else ''}{_as_json(cells)}".encode())
    return begun


def _as_json(cells: Sequence[str]) -> str:
    """Without the brackets. Joining is several times faster, where nothing needs escaping."""
    text = "".join(cells)
    if text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return '"' + '", "'.join(cells) + '"'
    return json.dumps(cells)[1:-1]
