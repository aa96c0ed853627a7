"""One site's patients: a row each, with columns read as numbers, text or files."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fedmarker.errors import LocalError
from fedmarker.tables.grid import Grid
from fedmarker.tables.missing import MISSING, NOT_FINITE, floats_or_nan
from fedmarker.tables.numbers import CELL_BREAK, decimal_marks, is_ambiguous, read_number
from fedmarker.tables.rows import SAVE_AS, name_key

ID_COLUMN = "patient_id"

Labels = Mapping[str, Mapping[str, str | None]]
"""By the study's name for a column: the table's values and what they mean. None is missing."""


class PatientTable:
    """Every method takes a column's name in any letter case, with or without stray spaces."""

    def __init__(self, grid: Grid, renamed: Mapping[str, str], relabelled: Labels) -> None:
        """`renamed` maps the study's name for a column to the file's."""
        self.path = grid.path
        self._grid = grid
        self._rows: Sequence[int] = range(len(grid.row_numbers))
        self._parsed: dict[int, NDArray[np.float64]] = {}
        """What `kind` parsed, until the column's numbers are next asked for."""
        self._name_columns(grid.header)
        positions = {self._position(theirs): ours.strip() for ours, theirs in renamed.items()}
        replaced = set(map(name_key, renamed))
        self._name_columns(
            [
                positions.get(position, "" if name_key(name) in replaced else name)
                for position, name in enumerate(grid.header)
            ]
        )
        self._relabelled = {
            self._position(column): {name_key(old): new or "" for old, new in values.items()}
            for column, values in relabelled.items()
        }

    def _name_columns(self, names: list[str]) -> None:
        self._names = names
        self.columns = tuple(dict.fromkeys(filter(None, names)))
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            if name:
                self._positions.setdefault(name_key(name), []).append(position)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.cells(ID_COLUMN))

    def find(self, name: str) -> str | None:
        """The column's own spelling, or None if there is no such column."""
        return self._names[self._position(name)] if name_key(name) in self._positions else None

    def take(self, rows: Sequence[int]) -> "PatientTable":
        taken = copy(self)
        taken._rows, taken._parsed = [self._rows[row] for row in rows], {}
        return taken

    def origin(self, columns: Sequence[str]) -> tuple[Grid, Hashable, Hashable]:
        """All that decides these columns' cells: the file, its rows, and how each is read."""
        reading = ((p, *self._relabelled.get(p, {}).items()) for p in map(self._position, columns))
        return self._grid, tuple(self._rows), tuple(reading)

    def cells(self, column: str) -> list[str]:
        """The cells as written, but for spaces at their ends."""
        cells = list(map(str.strip, self._raw(column)))
        for row, cell in enumerate(cells if "\ufffd" in "".join(cells) else ()):
            if "\ufffd" in cell:
                problem = f"the file is not UTF-8, so {cell!r} cannot be read. {SAVE_AS}"
                raise self.fault("unreadable_table", row, column, problem)
        return cells

    def texts(self, column: str) -> list[str | None]:
        cells = self.cells(column)
        missing = {cell for cell in set(cells) if name_key(cell) in MISSING}
        return [None if cell in missing else cell for cell in cells]

    def files(self, column: str) -> list[Path | None]:
        """Paths, taken from the table's folder. Windows' backslashes work everywhere."""
        folder = self.path.parent
        return [folder / t.replace("\\", "/") if t else None for t in self.texts(column)]

    def kind(self, column: str) -> Literal["number", "text", "empty"]:
        values, unreadable = self.parse_numbers(column)
        readable = np.count_nonzero(~np.isnan(values))
        if len(unreadable) > readable:
            return "text"
        self._refuse(column, unreadable)
        self._parsed[self._position(column)] = values
        return "number" if readable else "empty"

    def numbers(self, column: str, *, thousands: bool = True) -> NDArray[np.float64]:
        """NaN where missing or infinite. Without `thousands`, 1.234 is never taken for 1234."""
        values, unreadable = self.parse_numbers(column)
        for row, text in enumerate(() if thousands else self.cells(column)):
            if is_ambiguous(text) and abs(values[row]) >= 1000:
                problem = f"write {text!r} without a thousands separator, or with the usual mark."
                raise self.fault("ambiguous_number", row, column, problem)
        self._refuse(column, unreadable)
        return values

    def parse_numbers(self, column: str) -> tuple[NDArray[np.float64], dict[int, str]]:
        """The numbers, and by row the text of each cell that is neither a number nor missing."""
        if (parsed := self._parsed.pop(self._position(column), None)) is not None:
            return parsed, {}
        cells = self._raw(column)
        packed = CELL_BREAK.join(cells)
        used = {mark for mark in ".," if mark in packed}
        marks = used and (decimal_marks(packed) or self._grid.decimal_marks)
        if marks == used and "_" not in packed:  # float() would take 1_2 for 12
            plain = packed.replace(",", ".").split(CELL_BREAK) if marks == {","} else cells
            with suppress(ValueError):
                values = floats_or_nan(plain)
                return np.where(np.isfinite(values), values, np.nan), {}

        values, unreadable = np.full(len(self), np.nan), {}
        for row, text in enumerate(self.texts(column)):
            if text is None or text.casefold() in NOT_FINITE:
                continue
            mark = self._decimal_mark(row, column, text, marks) if is_ambiguous(text) else "."
            if (value := read_number(text, mark)) is None:
                unreadable[row] = text
            else:
                values[row] = value
        return np.where(np.isfinite(values), values, np.nan), unreadable

    def row_number(self, row: int) -> int:
        """The number under which a spreadsheet shows this row."""
        return self._grid.row_numbers[self._rows[row]]

    def fault(self, code: str, row: int, column: str, problem: str) -> LocalError:
        """An error that points at one cell."""
        name = self._grid.header[self._position(column)]
        return LocalError(
            code, f"{self.path}, row {self.row_number(row)}, column {name!r}: {problem}"
        )

    def _decimal_mark(self, row: int, column: str, text: str, marks: set[str]) -> str:
        """Settle 1,234 by the `marks` that the rest of its column shows, or else the file."""
        if len(marks) == 1:
            return next(iter(marks))
        if "." in text and "," not in marks:
            return "."
        problem = (
            f"the mark in {text!r} may be for decimals or for thousands. "
            "Use one decimal mark throughout the file, and no thousands separator."
        )
        raise self.fault("ambiguous_number", row, column, problem)

    def _refuse(self, column: str, unreadable: dict[int, str]) -> None:
        for row, text in unreadable.items():
            others = f" ({len(unreadable)} such cells)" if len(unreadable) > 1 else ""
            problem = f"{text!r} is not a number{others}. Write a number, or leave the cell empty."
            raise self.fault("not_a_number", row, column, problem)

    def _raw(self, column: str) -> list[str]:
        rows = None if isinstance(self._rows, range) else self._rows
        cells = self._grid.cells(position := self._position(column), rows)
        if labels := self._relabelled.get(position):
            cells = [labels.get(name_key(cell), cell) for cell in cells]
        return cells

    def _position(self, name: str) -> int:
        found = self._positions.get(name_key(name), [])
        exact = [position for position in found if self._names[position] == name.strip()]
        if len(exact or found) == 1:
            return (exact or found)[0]
        if found:
            raise LocalError(
                "duplicate_column",
                f"{self.path} has {len(found)} columns named {name!r}. Rename all but one.",
            )
        near = get_close_matches(name_key(name), self._positions, n=1)
        hint = f" Did you mean {self._names[self._positions[near[0]][0]]!r}?" if near else ""
        raise LocalError(
            "missing_column",
            f"{self.path} has no column {name!r}.{hint} "
            "Correct the name, or map it under `columns:` in site.yaml.",
        )
