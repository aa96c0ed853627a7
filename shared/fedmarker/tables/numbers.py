"""Numbers as people write them: 1.5, 1,5, 1 234,5, 1,234.5, 45%."""

import re

CELL_BREAK = "\0"
"""Joins a column's cells into one string. Neither a workbook nor an accepted CSV file holds it."""

_SPACERS = " '\u2019\u00a0\u202f\u2009"
_TWO_READINGS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}]\d{{3}})+"
    return rf"[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in _OTHER}
_AMBIGUOUS = re.compile(_TWO_READINGS)
_PROOF = {
    mark: re.compile(
        rf"(?<![^\0])\s*+(?!{_TWO_READINGS}[\s%]*(?![^\0]))(?=[^\0{mark}]*+[{mark}])"
        rf"{_pattern(mark)}[\s%]*(?![^\0])"
    )
    for mark in _OTHER
}


def decimal_marks(packed: str) -> set[str]:
    """The marks that some cell can only be using for decimals: `1,5` shows one, `1,500` none."""
    return {mark for mark, proof in _PROOF.items() if mark in packed and proof.search(packed)}


def _bare(text: str) -> str:
    return text.replace("\u2212", "-").removesuffix("%").strip()


def is_ambiguous(text: str) -> bool:
    """Whether the one mark in `text` may be for decimals or for thousands, as in 1,234."""
    return _AMBIGUOUS.fullmatch(_bare(text)) is not None


def read_number(text: str, decimal_mark: str = ".") -> float | None:
    """The value of `text`, or None if it is no number. `decimal_mark` settles an ambiguous one."""
    text = _bare(text)
    for mark in (decimal_mark, _OTHER[decimal_mark]):
        if _NUMBER[mark].fullmatch(text):
            return float(re.sub(f"[{_OTHER[mark]}{_SPACERS}]", "", text).replace(mark, "."))
    return None
