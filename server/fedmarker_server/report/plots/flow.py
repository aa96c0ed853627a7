"""The patient flow diagram."""

from collections import Counter
from collections.abc import Mapping
from textwrap import wrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fedmarker.study.results import SiteSummary
from fedmarker_server.report.drawing import INK, WASH, canvas, shortened
from fedmarker_server.report.wording import count

_ARM, _LINE, _PAD, _GAP = 3.5, 0.16, 0.08, 0.2
_MOST_SITES = 8


def flow(arms: Mapping[str, Mapping[str, SiteSummary]]) -> Figure:
    """By title, the sites of each arm."""
    boxes = [_texts(title, sites) for title, sites in arms.items()]
    heights = [_LINE * max(map(len, row)) + 2 * _PAD for row in zip(*boxes, strict=True)]
    tops = [0.05 + sum(heights[:row]) + _GAP * row for row in range(3)]
    figure, axes = canvas(tops[2] + heights[2] + 0.05, _ARM * len(arms))
    for index, (found, excluded, included) in enumerate(boxes):
        left = index * _ARM + 0.1
        _box(axes, left, tops[0], _ARM - 0.2, heights[0], found, "white")
        _box(axes, left + 0.8, tops[1], _ARM - 1.0, heights[1], excluded, "white")
        _box(axes, left, tops[2], _ARM - 0.2, heights[2], included, WASH)
        stem, start, middle = left + 0.4, tops[0] + heights[0], tops[1] + heights[1] / 2
        for arrow in ((stem, start, 0, tops[2] - start), (stem, middle, 0.4, 0)):
            axes.arrow(
                *arrow, width=0.008, head_width=0.07, length_includes_head=True, lw=0, fc=INK
            )
    return figure


def _texts(title: str, sites: Mapping[str, SiteSummary]) -> list[list[str]]:
    found = sum(site.found for site in sites.values())
    included = sum(site.included for site in sites.values())
    causes = sum((Counter(site.excluded) for site in sites.values()), Counter[str]())
    reasons = (f"{cause.replace('_', ' ').capitalize()}: {n:,}" for cause, n in causes.items())
    each = [f"{shortened(name, 34)}: {site.included:,}" for name, site in sites.items()]
    return [
        [f"Patients found (n = {found:,})", f"at {count(len(sites), 'site')}"],
        [f"Excluded (n = {found - included:,})", *(t for own in reasons for t in wrap(own, 36))],
        [f"{title} (n = {included:,})", *(each if len(each) <= _MOST_SITES else ())],
    ]


def _box(
    axes: Axes, left: float, top: float, width: float, height: float, lines: list[str], fill: str
) -> None:
    axes.add_artist(Rectangle((left, top), width, height, fc=fill, ec=INK, lw=0.7))
    first = top + (height - _LINE * (len(lines) - 1)) / 2
    for row, text in enumerate(lines):
        weight = "normal" if row else "bold"
        axes.text(
            left + width / 2, first + row * _LINE, text, ha="center", va="center", weight=weight
        )
