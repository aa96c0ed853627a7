"""Explanations as PNG files. Scans are shown as radiologists read them."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.ndimage import center_of_mass, gaussian_filter

from fedmarker.methods.view import Floats
from fedmarker_client.explain.results import Contributions, Maps

_WIDTH, _HEAD = 11.0, 1.15
"""In inches."""
_COLOURS, _RAISES, _LOWERS, _OUTLINE = "bwr", "#c0392b", "#2166ac", "#ffe600"
_MOST_SLICES, _MOST_BARS, _FEATURE_MAPS = 5, 20, 8
_ALL, _HEAD_UP = slice(None), slice(None, None, -1)

Plane = tuple[str, tuple[int | slice, ...], str]
"""Its title, its index in views x (z x) y x x, and the letters at its left, right and top."""


def maps_picture(maps: Maps, tumour: Floats, channel: int, heading: list[str]) -> bytes:
    scan, tumour = maps.views[:, channel], tumour[:, channel]
    sigma = max(0.7, scan.shape[-1] / 100)
    blurred = gaussian_filter(maps.shap, (0, 0, *[sigma] * (scan.ndim - 1)))
    overlays = {
        "Class activation\n(relative)": maps.cam / _limit(maps.cam),
        "SHAP, smoothed\n(score per voxel)": blurred,
    }
    limits = {label: _limit(values) for label, values in overlays.items()}
    planes = planes_of(tumour)
    side = min(2.8, (_WIDTH - 2) / len(planes))
    figure = _figure(heading, 3 * side + 0.5)
    height, left = figure.get_figheight(), (_WIDTH - 1 - side * len(planes)) / 2

    def axes_at(row: int, x: float, width: float, gap: float = 0.04) -> Axes:
        y = 0.16 + (2 - row) * side + gap
        return figure.add_axes((x / _WIDTH, y / height, width / _WIDTH, (side - 2 * gap) / height))

    for row, label in enumerate(["Scan, with the\ntumour's outline", *overlays]):
        for place, (title, index, letters) in enumerate(planes):
            axes = axes_at(row, left + place * side, side - 0.08)
            _draw_scan(axes, scan[index], tumour[index] / (tumour.max() or 1), letters, row == 0)
            axes.set_title(title if row == 0 else "", fontsize=9)
            axes.set_ylabel(label if place == 0 else "", fontsize=9)
            if label in overlays:
                limit = limits[label]
                shown = overlays[label][:, channel][index]
                alpha = 0.85 * (np.abs(shown) / limit).clip(0, 1)
                scale: dict[str, Any] = {"vmin": -limit, "vmax": limit, "interpolation": "bilinear"}
                image = axes.imshow(shown, _COLOURS, alpha=alpha, **scale)
        if label in overlays:
            bar = figure.colorbar(
                image,
                axes_at(row, left + len(planes) * side, 0.12, 0.2),
                format="%.1g",
                ticks=[-limit, 0, limit],
            )
            bar.set_label("lowers | raises the score", fontsize=8)
    return _png(figure)


def _limit(values: Floats) -> float:
    """The end of a colour scale, which a few extreme voxels must not set."""
    return float(np.quantile(np.abs(values), 0.998)) or 1.0


def planes_of(tumour: Floats) -> list[Plane]:
    """The crop's axes run to the head, the back and the patient's left."""
    if tumour.ndim == 3:
        shown = np.linspace(0, len(tumour) - 1, min(len(tumour), _MOST_SLICES)).round().astype(int)
        return [(f"Axial {i + 1} of {len(tumour)}", (i,), "RLA") for i in shown]
    weights = tumour[0] ** 2 + 1e-12
    z, y, x = np.rint(center_of_mass(weights)).astype(int)
    return [
        ("Axial", (0, z), "RLA"),
        ("Coronal", (0, _HEAD_UP, y), "RLS"),
        ("Sagittal", (0, _HEAD_UP, _ALL, x), "APS"),
    ]


def _draw_scan(axes: Axes, scan: NDArray[Any], tumour: Floats, letters: str, bold: bool) -> None:
    axes.imshow(scan.astype(np.float32), "gray", vmin=-1, vmax=1, interpolation="bilinear")
    if tumour.min() < 0.5 < tumour.max():
        axes.contour(tumour, [0.5], colors=_OUTLINE, linewidths=1.0 if bold else 0.5)
    box = {"facecolor": "black", "alpha": 0.5, "linewidth": 0, "pad": 1}
    for letter, (x, y) in zip(letters, [(0.04, 0.5), (0.96, 0.5), (0.5, 0.95)], strict=True):
        axes.text(x, y, letter, c="w", ha="center", va="center", bbox=box, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])


def features_picture(maps: Maps, heading: list[str]) -> bytes:
    """Each layer's channels that vary most, in the middle axial plane."""
    figure = _figure(heading, 3.3)
    box = {"left": 0.07, "right": 0.98, "bottom": 0.03, "top": 3.1 / figure.get_figheight()}
    grid = figure.subplots(2, _FEATURE_MAPS, gridspec_kw={**box, "wspace": 0.05}, squeeze=False)
    for row, depth, cells in zip(grid, ("Early", "Late"), maps.features.values(), strict=True):
        planes = cells[:, cells.shape[1] // 2] if cells.ndim == 4 else cells
        for axes, channel in zip(row, np.argsort(-planes.std(axis=(1, 2))), strict=False):
            axes.imshow(planes[channel], "viridis")
            axes.set_title(f"channel {channel}", fontsize=8)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(f"{depth} layer")
    return _png(figure)


def bars_picture(table: Contributions, scan: float | None, unit: str, heading: list[str]) -> bytes:
    order = np.argsort(-np.abs(table.shares), kind="stable")
    bars = [] if scan is None else [("the scan, all voxels", scan)]
    for at in order[:_MOST_BARS]:
        value = f"{table.values[at]:.4g}" if np.isfinite(table.values[at]) else "missing"
        bars.append((f"{textwrap.fill(table.names[at][:110], 55)} = {value}", table.shares[at]))
    if len(rest := order[_MOST_BARS:]):
        bars.append((f"{len(rest)} other features", table.shares[rest].sum()))
    figure = _figure(heading, 0.9 + 0.32 * len(bars))
    height, shares = figure.get_figheight(), [share for _, share in bars]
    axes = figure.add_axes((0.45, 0.6 / height, 0.52, 1 - (0.7 + _HEAD) / height))
    colours = [_RAISES if share > 0 else _LOWERS for share in shares]
    axes.bar_label(axes.barh(range(len(bars)), shares, color=colours), fmt="%+.3f", padding=3)
    axes.set_yticks(range(len(bars)), [label for label, _ in bars], fontsize=8, parse_math=False)
    reach = 1.3 * (np.abs(shares).max() or 1)
    axes.set(
        xlabel=f"Contribution to the {unit}", xlim=(-reach, reach), ylim=(len(bars) - 0.5, -0.5)
    )
    axes.axvline(0, color="black", linewidth=0.6)
    return _png(figure)


def _figure(heading: list[str], height: float) -> Figure:
    figure = Figure((_WIDTH, height + _HEAD), dpi=100)
    for line, text in enumerate(heading):
        y = 1 - (0.3 + 0.23 * line) / (height + _HEAD)
        size, weight = (9, "normal") if line else (12, "bold")
        figure.text(0.5, y, text, ha="center", size=size, weight=weight, parse_math=False)
    return figure


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", pil_kwargs={"compress_level": 3})
    return content.getvalue()
