"""Several models' curves on shared axes, with a panel for each cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fedmarker_server.report.drawing import legend, legend_height, panels

Points = Sequence[tuple[float, float]]

_FIFTHS = [0, 0.2, 0.4, 0.6, 0.8, 1]
UNIT: dict[str, Any] = {"xlim": (0, 1), "ylim": (0, 1.01), "xticks": _FIFTHS, "yticks": _FIFTHS}


@dataclass(frozen=True)
class Series:
    label: str
    """Without one, it is not in the legend."""
    points: Points
    look: dict[str, Any]
    bars: Sequence[Points] = ()


def curves(groups: Mapping[str, Sequence[Series]], height: float = 2.7, **axis: Any) -> Figure:
    entries = [[(s.label, s.look) for s in own if s.label] for own in groups.values()]
    below = legend_height(max(map(len, entries)))
    figure, found = panels(list(groups), height=height, below=below)
    for axes, own, named in zip(found, groups.values(), entries, strict=True):
        for series in own:
            axes.plot([x for x, _ in series.points], [y for _, y in series.points], **series.look)
            if series.bars:
                colour = series.look["color"]
                bars = LineCollection(series.bars, colors=colour, linewidths=0.6, alpha=0.6)
                axes.add_collection(bars)
        axes.set(**axis)
        legend(axes, named)
    return figure
