"""The rows of a CSV file or a workbook, from the header on, as text."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from fedmarker.errors import LocalError

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""

HEADER_WITHIN_ROWS = 50
MAX_CSV_MB = 4_000
MAX_WORKBOOK_MB = 200
SAVE_AS = "Save it as 'CSV UTF-8' or as an .xlsx workbook."
_DELIMITERS = ",;\t|"
_WORKBOOKS = {".xlsx", ".xlsm", ".xls"}


def name_key(name: str) -> str:
    """What two spellings of a name share: not letter case, stray spaces, or space for `_`."""
    return "_".join(normalize("NFKC", name).casefold().split())


def read_rows(path: Path, id_column: str) -> Iterator[Row]:
    """Yield the header, which is the first row that holds `id_column`, and the rows below it."""
    is_workbook = path.suffix.lower() in _WORKBOOKS
    limit = MAX_WORKBOOK_MB if is_workbook else MAX_CSV_MB
    if path.stat().st_size > limit * 10**6:
        raise LocalError(
            "table_too_large",
            f"{path} is over the limit ({MAX_CSV_MB:,} MB for CSV, {MAX_WORKBOOK_MB} MB for a "
            "workbook). Leave out the columns that the study does not use, and save it as CSV.",
        )
    try:
        yield from (_workbook_rows if is_workbook else _csv_rows)(path, id_column)
    except (OSError, CalamineError) as error:
        raise LocalError("unreadable_table", f"Cannot read {path}: {error}. {SAVE_AS}") from error


def _header_index(rows: Iterable[list[str]], id_column: str) -> int | None:
    wanted = name_key(id_column)
    for index, cells in enumerate(islice(rows, HEADER_WITHIN_ROWS)):
        if wanted in map(name_key, cells):
            return index
    return None


def _no_header(path: Path, id_column: str) -> LocalError:
    return LocalError(
        "missing_column",
        f"{path} has no header with a column {id_column!r} in its first {HEADER_WITHIN_ROWS} rows. "
        "Give the column of patient ids that name, or map it under `columns:` in site.yaml.",
    )


def _csv_rows(path: Path, id_column: str) -> Iterator[Row]:
    # A byte that is not UTF-8 is refused later, and only in a cell that the study uses.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = _text_lines(path, file)
        for start, line in enumerate(islice(lines, HEADER_WITHIN_ROWS)):
            if delimiter := _header_delimiter(line, id_column):
                yield from _parse(path, chain([line], lines), delimiter, start + 1)
                return
    raise _no_header(path, id_column)


def _text_lines(path: Path, lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if "\0" in line:
            raise LocalError("unreadable_table", f"{path} is not UTF-8 text. {SAVE_AS}")
        yield line


def _header_delimiter(line: str, id_column: str) -> str | None:
    """The delimiter that makes `line` the header; of several, the one that gives most columns."""
    widths = {}
    for delimiter in _DELIMITERS:
        cells = [cell.strip().strip('"') for cell in line.split(delimiter)]
        if _header_index([cells], id_column) is not None:
            widths[delimiter] = len(cells)
    return max(widths, key=widths.__getitem__, default=None)


def _parse(path: Path, lines: Iterator[str], delimiter: str, number: int) -> Iterator[Row]:
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield number, cells
            number += 1
    except csv.Error as error:
        raise LocalError(
            "unreadable_table",
            f"{path}, row {number} is not valid CSV ({error}). Look there for a quotation mark "
            "that is not closed, or for text after a closing one.",
        ) from error


def _workbook_rows(path: Path, id_column: str) -> Iterator[Row]:
    sheets = {}
    with CalamineWorkbook.from_path(path) as workbook:
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=True)
                top = sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN_ROWS)
                start = _header_index(map(_as_text, top), id_column)
                if start is not None:
                    sheets[name_key(about.name)] = (sheet, start)
    if not sheets:
        raise _no_header(path, id_column)
    if len(sheets) > 1 and "patients" not in sheets:
        names = ", ".join(repr(sheet.name) for sheet, _ in sheets.values())
        raise LocalError(
            "several_sheets",
            f"{path} has patients on several sheets: {names}. Name the one to use 'patients'.",
        )
    sheet, start = sheets.get("patients") or next(iter(sheets.values()))
    yield from _sheet_rows(sheet, start)


def _sheet_rows(sheet: CalamineSheet, header: int) -> Iterator[Row]:
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if top > header and left == right < len(rows[0]):  # one value shown for several patients
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    yield from enumerate(map(_as_text, rows[header:]), start=header + 1)


def _as_text(cells: Iterable[object]) -> list[str]:
    return [_float_text(cell) if isinstance(cell, float) else str(cell) for cell in cells]


def _float_text(value: float) -> str:
    """A workbook keeps the id 17 as 17.0. A fourth decimal shows that 1.234 is not 1,234."""
    text = repr(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text
