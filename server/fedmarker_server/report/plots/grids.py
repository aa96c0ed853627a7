"""Heat maps: a search's candidates, and confusion matrices."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedmarker.methods.view import Floats
from fedmarker_server.report.drawing import INK, WIDTH, canvas, inches, shortened

_MOST_WRITTEN = 240
_TOP = 0.28


def heat_map(
    values: Floats, rows: Sequence[str], columns: Sequence[str], form: str, title: str
) -> Figure:
    """Darker is higher. A cell without a value stays empty."""
    rows, columns = [shortened(r, 44) for r in rows], [shortened(c, 30) for c in columns]
    left = 0.2 + inches(rows)
    wide, tall = min(1.3, (WIDTH - left - 0.1) / len(columns)), 0.25
    slanted = inches(columns) > wide
    left = max(left, 0.75 * inches(columns[:1])) if slanted else left
    wide = min(wide, (WIDTH - left - 0.1) / len(columns))
    bottom = _TOP + tall * len(rows)
    below = 0.2 + (0.72 * inches(columns) if slanted else 0.1)
    figure, axes = canvas(bottom + below, left + max(wide * len(columns), 1.3) + 0.1)
    axes.text(left, _TOP - 0.08, title, weight="bold")
    low, high = np.nanmin(values), np.nanmax(values)
    texts = [["" if np.isnan(v) else format(v, form) for v in row] for row in values]
    _cells(axes, (left, _TOP), (wide, tall), (values - low) / (high - low or 1), texts)
    for row, name in enumerate(rows):
        axes.text(left - 0.06, _TOP + (row + 0.5) * tall, name, ha="right", va="center", size=7.5)
    look = (
        {"rotation": 45, "rotation_mode": "anchor", "ha": "right"} if slanted else {"ha": "center"}
    )
    for column, name in enumerate(columns):
        axes.text(left + (column + 0.5) * wide, bottom + 0.05, name, look, va="top", size=7.5)
    return figure


def confusion(matrices: Mapping[tuple[str, str], list[list[int]]], classes: list[str]) -> Figure:
    """By model and cohort. Shades and percentages are of each true class."""
    names, size = [shortened(name, 16) for name in classes], len(classes)
    left = 0.35 + inches(names)
    wide = min(max(0.6, inches(names) + 0.05), (WIDTH - left - 0.15) / size)
    tall, slanted = 0.42, inches(names) > wide
    under = 0.72 * inches(names) + 0.15 if slanted else 0.22
    across, down = max(2.1, left + wide * size + 0.15), 0.45 + tall * size + under + 0.25
    most = max(1, int(WIDTH / across))
    columns = ceil(len(matrices) / ceil(len(matrices) / most))
    figure, axes = canvas(down * ceil(len(matrices) / columns), across * columns)
    for index, ((model, cohort), matrix) in enumerate(matrices.items()):
        x, y = index % columns * across + left, index // columns * down + 0.45
        shares = np.array(matrix) / np.maximum(np.sum(matrix, axis=1, keepdims=True), 1)
        texts = [
            [f"{n:,}\n{share:.0%}" for n, share in zip(*row, strict=True)]
            for row in zip(matrix, shares, strict=True)
        ]
        _cells(axes, (x, y), (wide, tall), shares, texts)
        middle, bottom = x + wide * size / 2, y + tall * size
        axes.text(middle, y - 0.22, shortened(model, 20), ha="center", weight="bold")
        axes.text(middle, y - 0.07, cohort, ha="center")
        axes.text(middle, bottom + under + 0.1, "Predicted", ha="center")
        axes.text(x - left + 0.12, y + tall * size / 2, "Actual", va="center", rotation=90)
        look = {"rotation": 45, "ha": "right"} if slanted else {"ha": "center"}
        for place, name in enumerate(names):
            axes.text(x - 0.05, y + (place + 0.5) * tall, name, ha="right", va="center", size=7)
            axes.text(x + (place + 0.5) * wide, bottom + 0.04, name, look, va="top", size=7)
    return figure


def _cells(
    axes: Axes,
    corner: tuple[float, float],
    size: tuple[float, float],
    shades: Floats,
    texts: list[list[str]],
) -> None:
    ys, xs = (corner[i] + size[i] * np.arange(shades.shape[1 - i] + 1) for i in (1, 0))
    axes.pcolormesh(xs, ys, shades, cmap="Blues", vmin=-0.1, vmax=1.1, ec="white", lw=0.5)
    if shades.size <= _MOST_WRITTEN:
        for (row, column), shade in np.ndenumerate(shades):
            x, y = corner[0] + (column + 0.5) * size[0], corner[1] + (row + 0.5) * size[1]
            colour = "white" if shade > 0.62 else INK
            axes.text(x, y, texts[row][column], ha="center", va="center", color=colour, size=7)
