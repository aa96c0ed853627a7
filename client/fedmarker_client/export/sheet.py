"""Tables as text, cell for cell, so that a copy means what the original meant."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from fedmarker.files import write_atomically
from fedmarker.tables.grid import read_grid
from fedmarker.tables.numbers import CELL_BREAK
from fedmarker.tables.rows import name_key
from fedmarker.tables.source import TableSource
from fedmarker.tables.table import ID_COLUMN

_FORMULA = re.compile(r"\s*([=@]|[+-].*(\w\(|[|!]))", re.DOTALL)
"""What a spreadsheet program would run. -1,5 and +ve are values, and stay as they are."""


@dataclass
class Sheet:
    columns: list[str]
    """Without the ids. A name that is repeated is made unique after CELL_BREAK."""
    rows: dict[str, dict[str, str]]
    """By patient, then by column."""

    @classmethod
    def read(cls, path: Path, id_column: str = ID_COLUMN) -> "Sheet":
        ids = TableSource(path=path, columns={ID_COLUMN: id_column}).read().ids
        grid = read_grid(path, id_column)
        keys = [
            (name != id_column.strip(), name_key(name) != name_key(id_column))
            for name in grid.header
        ]
        seen: Counter[str] = Counter()
        cells = {}
        id_position = keys.index(min(keys))
        for position, name in enumerate(grid.header):
            if position != id_position:
                cells[f"{name}{CELL_BREAK}{seen[name]}" if seen[name] else name] = grid.cells(
                    position
                )
                seen[name] += 1
        rows = {each: {c: own[row] for c, own in cells.items()} for row, each in enumerate(ids)}
        return cls(list(cells), rows)

    def beside(self, taken: Collection[str]) -> "Sheet":
        """Fit to stand beside the columns `taken`, in a file that people open."""
        names = {c: f"table_{c}" if name_key(c) in taken else _as_text(c) for c in self.columns}
        rows = {
            _as_text(patient): {names[column]: _as_text(cell) for column, cell in row.items()}
            for patient, row in self.rows.items()
        }
        return Sheet(list(names.values()), rows)

    def write(self, path: Path) -> None:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([ID_COLUMN, *(name.partition(CELL_BREAK)[0] for name in self.columns)])
        for patient, row in self.rows.items():
            writer.writerow([patient, *(row.get(column, "") for column in self.columns)])
        content = text.getvalue()
        # Excel needs the mark to see that a file is UTF-8.
        write_atomically(path, content.encode("ascii" if content.isascii() else "utf-8-sig"))


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell
