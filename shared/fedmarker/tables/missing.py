"""The ways in which people and spreadsheets write that there is no value."""

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?", ".", "missing", "unknown", "unk"}
    | {"nd", "n.d.", "not_done", "not_tested", "untested", "not_available", "not_assessed"}
)
NOT_FINITE = frozenset(
    {"-", "--", "\u2013", "\u2014", "none", "#div/0!", "#num!", "#value!"}
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")}
)
_AS_NAN = {
    spell(word): "nan"
    for word in MISSING | NOT_FINITE
    for spell in (str.lower, str.upper, str.title)
}


def floats_or_nan(cells: list[str]) -> NDArray[np.float64]:
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:  # Looking each cell up takes as long as parsing it.
        return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64, len(cells))
