"""What a report is made of. A figure or table is defined once, for the page and for its files."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field

from matplotlib.figure import Figure

from fedmarker_server.report.cells import Cell

_NAME_LENGTH = 60


@dataclass
class Heading:
    text: str


@dataclass
class Text:
    text: str
    _: KW_ONLY
    lead: str = ""
    """Bold words before it."""
    aside: bool = False


@dataclass
class Items:
    items: Sequence[str]
    ordered: bool = False


@dataclass
class Exhibit:
    name: str
    """What its files are called after. It may hold any text."""
    title: str
    _: KW_ONLY
    note: str = ""
    number: int = 0

    @property
    def label(self) -> str:
        return f"{'Table' if isinstance(self, Table) else 'Figure'} {self.number}"

    @property
    def stem(self) -> str:
        """Safe on any file system. The number makes it distinct."""
        words = re.findall("[a-z0-9]+", self.name.lower())
        kind = self.label.split()[0].lower()
        return "-".join([kind, f"{self.number:02}", *words])[:_NAME_LENGTH].rstrip("-")


@dataclass
class Plot(Exhibit):
    draw: Callable[[], Figure]
    _: KW_ONLY
    approximate: bool = False
    """The figure itself says so, since its files travel without the caption."""


@dataclass
class Row:
    cells: Sequence[Cell | str]
    _: KW_ONLY
    group: str = ""
    """A line over the rows that share it. In the file it is the first column."""
    total: bool = False
    why: str | None = None
    """Why figures are missing. It stands in place of the cells that the row lacks, or under it."""


@dataclass
class Table(Exhibit):
    header: Sequence[str]
    rows: Sequence[Row]
    _: KW_ONLY
    grouped_by: str = "Group"
    folded: bool = False
    """A long one that few will read is closed until it is clicked."""

    def numeric(self) -> list[bool]:
        return [any(isinstance(cell, Cell) for cell in column) for column in self._columns()]

    def approximate(self) -> bool:
        return any(isinstance(c, Cell) and c.approximate for row in self.rows for c in row.cells)

    def for_file(self) -> tuple[list[str], Iterable[tuple[object, ...]]]:
        """Figures in full, with the ends of intervals and the marks in columns of their own."""
        columns: list[tuple[str, Sequence[object]]] = []
        if any(row.group for row in self.rows):
            columns.append((self.grouped_by, [row.group for row in self.rows]))
        for title, column in zip(self.header, self._columns(), strict=True):
            cells = [cell if isinstance(cell, Cell) else Cell(cell) for cell in column]
            values = [cell.plain() if cell.value is None else cell.value for cell in cells]
            columns.append((title, values))
            if any(cell.ci for cell in cells):
                for end, side in enumerate(("low", "high")):
                    columns.append((f"{title}, 95% CI {side}", [c.ci and c.ci[end] for c in cells]))
            if any(cell.approximate for cell in cells):
                columns.append((f"{title}, approximate", [cell.approximate for cell in cells]))
        if any(row.why for row in self.rows):
            columns.append(("Not given", [row.why for row in self.rows]))
        return [title for title, _ in columns], zip(*(own for _, own in columns), strict=True)

    def _columns(self) -> list[list[Cell | str]]:
        return [
            [row.cells[place] if place < len(row.cells) else "" for row in self.rows]
            for place in range(len(self.header))
        ]


Block = Heading | Text | Items | Table | Plot


@dataclass
class Section:
    key: str
    title: str
    blocks: list[Block] = field(default_factory=list)


def under(heading: str, blocks: Iterable[Block]) -> list[Block]:
    """Tables without rows are left out, and so is a heading over nothing."""
    kept = [block for block in blocks if not isinstance(block, Table) or block.rows]
    return [Heading(heading), *kept] if kept and heading else kept
