"""Box plots from released quartiles, and bars."""

from collections.abc import Mapping, Sequence

from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from fedmarker_server.report.drawing import (
    GUIDE,
    INK,
    LINE,
    WIDTH,
    inches,
    pen,
    place,
    sheet,
    shortened,
)

Five = Sequence[float]
"""A whisker's end, the quartiles, and the other whisker's end."""
Rows = Sequence[tuple[str, int, Five | None]]
"""Each with its label and the number of its colour. One without figures is a heading."""


def boxes(rows: Rows, label: str, limits: tuple[float, float] | None = (0, 1)) -> Figure:
    names = [shortened(name, 40 if five else 70) for name, _, five in rows]
    left = 0.4 + inches(name for name, row in zip(names, rows, strict=True) if row[2])
    width, height = WIDTH - left - 0.3, LINE * (len(rows) + 0.3)
    figure = sheet(height + 0.55)
    axes = place(figure, left, 0.08, width, height)
    shapes, fills, strokes = [], [], list[list[tuple[float, float]]]()
    for y, (name, (_, colour, five)) in enumerate(zip(names, rows, strict=True)):
        x, weight = (0.2, "normal") if five else (0.05, "bold")
        across = axes.get_yaxis_transform()
        axes.text((x - left) / width, y, name, transform=across, va="center", weight=weight)
        if five:
            low, first, median, third, high = five
            shapes.append(
                [(first, y - 0.33), (third, y - 0.33), (third, y + 0.33), (first, y + 0.33)]
            )
            fills.append((pen(colour)["color"], 0.45))
            strokes += [[(low, y), (first, y)], [(third, y), (high, y)]]
            strokes += [
                [(x, y - h), (x, y + h)] for x, h in ((low, 0.15), (median, 0.33), (high, 0.15))
            ]
    axes.add_collection(PolyCollection(shapes, facecolors=fills, edgecolors=INK, linewidths=0.6))
    axes.add_collection(LineCollection(strokes, colors=INK, linewidths=0.9))
    axes.autoscale_view()
    axes.set(xlim=limits, ylim=(len(rows) - 0.3, -0.6), xlabel=label, yticks=[])
    axes.spines.left.set_visible(False)
    return figure


def bars(values: Mapping[str, float], label: str) -> Figure:
    names = [shortened(name, 56) for name in values]
    left = 0.2 + inches(names)
    width, height = WIDTH - left - 0.3, LINE * (len(names) + 0.3)
    figure = sheet(height + 0.55)
    axes = place(figure, left, 0.08, width, height)
    colours = [pen(int(value < 0))["color"] for value in values.values()]
    axes.hlines(range(len(names)), 0, list(values.values()), colors=colours, linewidths=8)
    for y, name in enumerate(names):
        axes.text(
            -0.08 / width, y, name, transform=axes.get_yaxis_transform(), ha="right", va="center"
        )
    axes.axvline(0, **GUIDE)
    axes.set(ylim=(len(names) - 0.3, -0.6), xlabel=label, yticks=[])
    return figure
