"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.files import file_fault, write_atomically

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_bytes(
    header: Iterable[str], rows: Iterable[Iterable[object]], line_end: str = "\r\n"
) -> bytes:
    """Floats keep full precision, and None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=line_end)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Replace `path` whole."""
    content = csv_bytes(header, rows)
    try:
        write_atomically(path, content)
    except OSError as error:
        raise LocalError("cannot_write", file_fault(error)) from error


def _cell(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return value
