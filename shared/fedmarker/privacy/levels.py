"""Which values of a text column may leave a site as category levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MAX_LEVELS = 100

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_IDENTIFYING = re.compile(
    "|".join(
        (
            r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}",  # a date, or a UID
            rf"\d[-. ]*{_MONTH}[-., ]*\d|{_MONTH}[-. ]*\d+[-, ]+\d\d",
            r"\d{6}",  # a record number
            r"^[/~]|\\|/.*/.*\.\w+$|\.(nii|nrrd|dcm|mha|gz)$|@",  # a path, or an address
            r"\w\^\w\w",  # a DICOM person name
            r".{101}",  # free text
        )
    ),
    re.IGNORECASE | re.DOTALL,
)


def level_of(text: str | None) -> str:
    """Letter case and width do not matter, nor a final full stop, nor 2.0 for the code 2."""
    plain = unicodedata.normalize("NFKC", text or "").removesuffix(".").casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", plain)


def looks_identifying(text: str) -> bool:
    return _IDENTIFYING.search(text) is not None


def shared_levels(texts: Iterable[str], min_cell: int) -> tuple[str, ...]:
    counts = Counter(filter(None, texts))
    return tuple(sorted(level for level, count in counts.items() if count >= min_cell))
