"""Matplotlib figures as inline SVG: the same bytes every time, and names shown as typed."""

import io
import warnings
from collections.abc import Callable

from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

INK, ACCENT, MUTED = "#1c2733", "#0b5d8f", "#8794a1"

_STYLE = {
    "axes.edgecolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "fedmarker",
    "text.color": INK,
    "text.parse_math": False,
}


def inline_svg(draw: Callable[..., Figure], *arguments: object) -> Markup:
    """Call `draw` in the report's style, whatever the user's own Matplotlib settings are."""
    svg = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        draw(*arguments).savefig(svg, format="svg", metadata=metadata)
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])  # Matplotlib has escaped the text within
