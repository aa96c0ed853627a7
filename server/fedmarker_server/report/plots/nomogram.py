"""The nomogram: a ruler for each input, for their total, and for the score."""

from collections.abc import Iterable
from math import ceil

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import expit, logit

from fedmarker.evaluation.record_results import Nomogram, Scale
from fedmarker_server.report.cells import digits
from fedmarker_server.report.drawing import INK, WIDTH, canvas, inches, shortened

Marks = list[tuple[float, str]]
"""Places from 0 to 100, each with its label, the most wanted first."""

_ROW = 0.42
_SCORES = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6, 0.001, 0.999)


def draw_nomogram(nomogram: Nomogram) -> Figure:
    reach = sum(max(_ends(scale)) for scale in nomogram.scales)
    totals = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, reach)
    most = totals[-1]
    ends = nomogram.intercept + nomogram.per_point * np.array([0, most])
    rulers: list[tuple[str, float, Marks]] = [
        ("Points", 100, [(p, str(p)) for p in range(0, 101, 10)]),
        *((shortened(s.name, 38), max(_ends(s)), _marks(s)) for s in nomogram.scales),
        ("Total points", 100, [(100 * total / most, f"{total:g}") for total in totals]),
        ("Predicted probability", 100, _scores([(ends[0], 0), (ends[1], 100)])),
    ]
    left = 0.45 + 1.1 * inches(name for name, _, _ in rulers)
    unit = (WIDTH - 0.35 - left) / 100
    figure, axes = canvas(_ROW * len(rulers) + 0.2)
    strokes = []
    for row, (name, length, marks) in enumerate(rulers):
        y, own = 0.28 + row * _ROW, 0 < row < len(rulers) - 2
        axes.text(0.05, y, name, va="center", weight="normal" if own else "bold")
        strokes.append([(left, y), (left + length * unit, y)])
        levels = own and bool(nomogram.scales[row - 1].levels)
        taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
        for points, label in marks:
            x, half = left + points * unit, inches([label]) / 2
            free = [s for s, used in taken.items() if all(abs(x - a) > half + b for a, b in used)]
            if free and (free[0] == -1 or levels or len(marks) == 2):
                taken[side := free[0]].append((x, half))
                strokes.append([(x, y), (x, y + 0.045 * side)])
                axes.text(x, y + 0.115 * side, label, ha="center", va="center", size=7)
    axes.add_collection(LineCollection(strokes, colors=INK, linewidths=0.7))
    return figure


def _ends(scale: Scale) -> list[float]:
    return [*scale.levels.values(), *(points for _, points in scale.marks)]


def _marks(scale: Scale) -> Marks:
    if scale.levels:
        levels = sorted(scale.levels.items(), key=lambda level: level[1])
        ordered = dict.fromkeys([levels[0], levels[-1], *levels])
        return [(points, shortened(name or "other", 14)) for name, points in ordered]
    (low, _), (high, _) = scale.marks
    if scale.score and len(marks := _scores(scale.marks)) > 1:
        return marks
    if scale.score:
        return [(points, f"{expit(odds):.3f}") for odds, points in scale.marks]
    if (length := max(_ends(scale))) < 15:
        return [(points, digits(value, ".3g")) for value, points in scale.marks]
    each = 17 if max(-low, high) >= 1000 else 11
    values = MaxNLocator(ceil(length / each) + 1, steps=[1, 2, 5, 10]).tick_values(low, high)
    return _placed(((v, digits(v + 0.0, ".6g")) for v in values), scale.marks)


def _scores(ends: list[tuple[float, float]]) -> Marks:
    return _placed(((logit(score), f"{score:g}") for score in _SCORES), ends)


def _placed(values: Iterable[tuple[float, str]], ends: list[tuple[float, float]]) -> Marks:
    known, points = zip(*ends, strict=True)
    within = ((value, label) for value, label in values if known[0] <= value <= known[1])
    return [(float(np.interp(value, known, points)), label) for value, label in within]
