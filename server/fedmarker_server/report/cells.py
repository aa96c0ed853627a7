"""A table's cells: rounded words for the page, and the figures behind them for the CSV file."""

from dataclasses import dataclass

from fedmarker.evaluation.estimate import Estimate

ABOUT = "†"
"""Follows an approximate figure."""
ABSENT = "\N{EN DASH}"


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    ci: tuple[float, float] | None = None
    ci_text: str = ""
    """Shown in brackets. Without `ci`, it is some other range."""
    approximate: bool = False

    def plain(self) -> str | None:
        """For a file, where there is no one figure."""
        if self.text == ABSENT:
            return None
        return f"{self.text} ({self.ci_text})" if self.ci_text else self.text

    def __str__(self) -> str:
        return f"{self.text} (95% CI {self.ci_text})" if self.ci else self.text


def digits(value: float, form: str = ".2f") -> str:
    text = format(value, form)
    if "g" in form and 1000 <= abs(value) < 1e7:
        text = f"{value:,.0f}"
    if not text.strip("+-0.%"):
        text = text.lstrip("+-")
    return text.replace("-", "\N{MINUS SIGN}")


def number(
    value: float | None,
    form: str = ".2f",
    ci: tuple[float, float] | None = None,
    *,
    approximate: bool = False,
) -> Cell:
    if value is None:
        return Cell(ABSENT)
    interval = " to ".join(digits(end, form) for end in ci or ())
    return Cell(digits(value, form) + ABOUT * approximate, value, ci, interval, approximate)


def whole(value: int | None) -> Cell:
    return number(value, ",")


def estimate(found: Estimate | None, form: str = ".2f") -> Cell:
    if found is None:
        return Cell(ABSENT)
    return number(found.value, form, found.ci, approximate=found.approximate)


def auc(
    value: float | None, ci: tuple[float, float] | None = None, *, approximate: bool = False
) -> Cell:
    """Two decimals, or three where two would hide on which side of chance a figure lies."""
    close = any(each and each != 0.5 and round(each, 2) == 0.5 for each in (value, *(ci or ())))
    return number(value, ".3f" if close else ".2f", ci, approximate=approximate)


def p_value(p: float | None, *, approximate: bool = False) -> Cell:
    if p is not None and p < 0.001:
        return Cell("<0.001" + ABOUT * approximate, p, approximate=approximate)
    return number(p, ".2f" if p and p >= 0.1 else ".3f", approximate=approximate)


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p).text}"
