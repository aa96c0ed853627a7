"""The figures' style and layout. Places are in inches from the top left, since Matplotlib's
layout engines would take longer than all the drawing."""

import io
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from math import ceil
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from fedmarker_server.report.blocks import Plot
from fedmarker_server.report.cells import ABOUT

INK, ACCENT, MUTED, WASH = "#1c2733", "#0072b2", "#7a8794", "#eef3f7"
WIDTH = 7.0
DPI = 300
LINE = 0.19
"""The height of a line of text."""
GUIDE: dict[str, Any] = {"color": MUTED, "linestyle": (0, (1, 2)), "linewidth": 0.8}

# Okabe and Ito's colours. Dashes and markers repeat at other periods, to tell lines apart in grey.
_COLOURS = (ACCENT, "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.2, 1.2)))
_MARKERS = "os^Dv"
_LETTER = 0.067
_WIDE_FONTS = ("CJK", "YaHei", "PingFang", "Hiragino Sans", "WenQuanYi", "Arial Unicode")
_STYLE = {
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "font.size": 8,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "fedmarker",
    "text.color": INK,
    "text.parse_math": False,
}


def pen(index: int, *, marker: bool = False) -> dict[str, Any]:
    look = {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}
    return look | {"marker": _MARKERS[index % len(_MARKERS)]} if marker else look


def inches(texts: Iterable[str]) -> float:
    """About the width of the widest."""
    return _LETTER * max(map(_letters, texts), default=0)


def shortened(name: str, letters: int = 28) -> str:
    """From the middle, since the names of features and hospitals often differ at their ends."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if _letters(name) <= letters:
        return name
    keep = max(1, int((letters - 1) / 2 * len(name) / _letters(name)))
    return f"{name[:keep]}…{name[-keep:]}"


def _letters(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + 0.7 * wide + 0.15 * sum(map(str.isupper, text))


def sheet(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), dpi=DPI)


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    across, down = figure.get_size_inches()
    axes = figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )
    # Fixed places for the axes' labels spare Matplotlib from measuring every tick twice.
    axes.xaxis.set_label_coords(0.5, -0.27 / height)
    axes.yaxis.set_label_coords(-0.42 / width, 0.5)
    return axes


def canvas(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    """For diagrams: no axes, and coordinates in inches."""
    figure = sheet(height, width)
    axes = place(figure, 0, 0, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def panels(
    titles: Sequence[str], *, columns: int = 2, height: float = 2.4, below: float = 0.0
) -> tuple[Figure, list[Axes]]:
    """A grid, with `below` inches for a legend under each panel."""
    cell, tall = WIDTH / columns, height + 0.8 + below
    figure = sheet(tall * ceil(len(titles) / columns), cell * min(columns, len(titles)))
    found = []
    for index, title in enumerate(titles):
        row, column = divmod(index, columns)
        axes = place(figure, column * cell + 0.62, row * tall + 0.3, cell - 0.8, height)
        axes.set_title(shortened(title, int((cell - 0.6) / _LETTER / 1.2)), loc="left")
        found.append(axes)
    return figure, found


def legend(axes: Axes, entries: Sequence[tuple[str, dict[str, Any]]], below: float = 0.56) -> None:
    """Under the panel, a line each, where it hides no curve."""
    width, height = axes.bbox.width / DPI, axes.bbox.height / DPI
    for index, (label, look) in enumerate(entries):
        y = -(below + index * LINE * 0.85) / height
        ends = [0, 0.15 / width, 0.3 / width]
        sample = Line2D(ends, [y] * 3, markevery=[1], transform=axes.transAxes, **look)
        axes.add_artist(sample).set_clip_on(False)
        axes.text(0.37 / width, y, label, transform=axes.transAxes, va="center", size=7.5)


def legend_height(entries: int) -> float:
    return entries * LINE * 0.85 + 0.15


def rendered(plot: Plot, *, png: bool) -> tuple[str, bytes]:
    """SVG and PNG from one drawing: the same bytes every time, whatever the user's settings."""
    svg, picture = io.StringIO(), io.BytesIO()
    fonts = {"font.family": ["DejaVu Sans", *_wide_font(), "sans-serif"]}
    with style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # no installed font has it
        figure = plot.draw()
        if plot.approximate:
            corner = 1 - 0.05 / figure.get_figwidth(), 0.04 / figure.get_figheight()
            figure.text(*corner, f"{ABOUT} Approximate", ha="right", size=6.5, color=MUTED)
        if png:
            agg = FigureCanvasAgg(figure)
            agg.draw()  # type: ignore[no-untyped-call]
            pixels = agg.buffer_rgba()  # type: ignore[no-untyped-call]
            image = Image.frombuffer("RGBA", pixels.shape[1::-1], pixels).convert("RGB")
            image.save(picture, "png", dpi=(DPI, DPI), compress_level=2)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", metadata=metadata)
    text = svg.getvalue()
    return text[text.index("<svg") :], picture.getvalue()


@cache
def _wide_font() -> list[str]:
    """An installed font with Chinese, Japanese and Korean letters, which DejaVu lacks."""
    names = {font.name for font in font_manager.fontManager.ttflist if font.weight == 400}
    return sorted(name for name in names if any(part in name for part in _WIDE_FONTS))[:1]
