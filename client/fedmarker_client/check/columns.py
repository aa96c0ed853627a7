"""How a study would read each column of the table."""

from dataclasses import dataclass

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.study.columns import BOOKKEEPING
from fedmarker.tables.rows import name_key
from fedmarker.tables.table import PatientTable

_OF_A_PHASE = ("image_", "mask_", "roi_")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    missing: int


def check_columns(table: PatientTable) -> tuple[list[Column], dict[str, str]]:
    """The columns that can be read; and for each of the others, the cause and the fix."""
    columns, faults = [], {}
    for name in table.columns:
        if name_key(name) in BOOKKEEPING or name_key(name).startswith(_OF_A_PHASE):
            continue
        try:
            if (kind := table.kind(name)) == "text":
                missing = table.texts(name).count(None)
            else:
                missing = int(np.isnan(table.numbers(name)).sum())
            columns.append(Column(name, kind, missing))
        except LocalError as error:
            faults[name] = error.message
    return columns, faults
