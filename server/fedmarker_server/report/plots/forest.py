"""Estimates with their intervals, a row each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import floor

from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from fedmarker_server.report.cells import Cell
from fedmarker_server.report.drawing import (
    ACCENT,
    GUIDE,
    INK,
    LINE,
    MUTED,
    WIDTH,
    inches,
    place,
    sheet,
    shortened,
)

_MOST_ROWS = 44


@dataclass(frozen=True)
class Line:
    label: str
    auc: Cell | None = None
    """Without it, the line is a heading."""
    n: int | None = None
    summary: bool = False


def pages(groups: Sequence[list[Line]]) -> Iterator[list[Line]]:
    """As many whole groups to a figure as fit on paper."""
    page: list[Line] = []
    for group in groups:
        if page and len(page) + len(group) > _MOST_ROWS:
            yield page
            page = []
        page += group
    if page:
        yield page


def forest(lines: Sequence[Line]) -> Figure:
    labels = [shortened(line.label, 36 if line.auc else 75) for line in lines]
    left = 0.85 + max(1.2, inches(t for t, line in zip(labels, lines, strict=True) if line.auc))
    width, height = WIDTH - left - 1.65, LINE * (len(lines) + 0.3)
    figure = sheet(height + 0.75)
    axes = place(figure, left, 0.28, width, height)
    across = axes.get_yaxis_transform()

    def write(x: float, y: float, text: str, **look: str) -> None:
        axes.text((x - left) / width, y, text, dict(look), transform=across, va="center")

    write(left - 0.12, -1.2, "Patients", ha="right", weight="bold")
    write(WIDTH - 0.05, -1.2, "AUC (95% CI)", ha="right", weight="bold")
    whiskers, diamonds, squares, lowest = [], [], [], 0.4
    for y, (label, line) in enumerate(zip(labels, lines, strict=True)):
        if not (found := line.auc):
            write(0.05, y, label, weight="bold")
            continue
        colour = ACCENT if line.summary else INK
        write(0.2, y, label, color=colour)
        if line.n is not None:
            write(left - 0.12, y, f"{line.n:,}", ha="right", color=colour)
        if found.value is None:
            write(WIDTH - 0.05, y, "withheld", ha="right", color=MUTED, style="italic")
            continue
        interval = f" ({found.ci_text})" if found.ci else ""
        write(WIDTH - 0.05, y, found.text + interval, ha="right", color=colour)
        low, high = found.ci or (found.value, found.value)
        lowest = min(lowest, low)
        if line.summary and found.ci:
            diamonds.append([(low, y), (found.value, y - 0.3), (high, y), (found.value, y + 0.3)])
        else:
            whiskers.append([(low, y), (high, y)])
            squares.append((found.value, y))
    axes.axvline(0.5, **GUIDE)
    axes.add_collection(LineCollection(whiskers, colors=INK, linewidths=0.9))
    axes.add_collection(PolyCollection(diamonds, facecolors=ACCENT))
    axes.plot([x for x, _ in squares], [y for _, y in squares], "s", color=INK, clip_on=False)
    start = floor(lowest * 10)
    axes.set(xlim=(start / 10, 1), ylim=(len(lines) - 0.3, -0.6), xlabel="AUC", yticks=[])
    axes.set_xticks([tenth / 10 for tenth in range(10, start - 1, -1 if start > 2 else -2)])
    axes.spines.left.set_visible(False)
    return figure
