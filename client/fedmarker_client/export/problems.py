"""The one list of what to fix."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    patient: str
    """Empty if it is nobody's."""
    text: str
    """The cause and the fix."""
    candidates: Sequence[tuple[str, str]] = ()
    """What may be pasted into the cell, and what it is."""

    def __str__(self) -> str:
        lines = [f"{self.patient}: {self.text}" if self.patient else self.text]
        lines += [f"    {cell}" + f"    ({what})" * bool(what) for cell, what in self.candidates]
        return "\n".join(map(_printable, lines))


def _printable(line: str) -> str:
    """Names from an export may hold terminal codes, or bytes that are no text."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def some(items: Sequence[object]) -> str:
    shown = ", ".join(map(str, items[:10]))
    return shown + f" and {len(items) - 10:,} more" * (len(items) > 10)
