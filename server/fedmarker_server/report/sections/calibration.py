"""Whether scores can be read as risks, and whether acting on them would help."""

from collections.abc import Iterator
from functools import partial

from fedmarker.evaluation.metric_results import Figures
from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import estimate
from fedmarker_server.report.drawing import GUIDE, MUTED, pen, shortened
from fedmarker_server.report.plots.curves import UNIT, Series, curves
from fedmarker_server.report.sections.roc import DIAGONAL, curve_note, grouped
from fedmarker_server.report.targets import COMBINED, Target

_MOST_WITH_BARS = 3
_MOST_OPEN = 40


def calibration(target: Target) -> Iterator[Block]:
    bins: dict[str, list[Series]] = {}
    benefits: dict[str, list[Series]] = {}
    rows, most = [], 0.01
    few = len(target.models) <= _MOST_WITH_BARS
    for cohort, name, metrics in target.evaluated():
        index, short = list(target.models).index(name), shortened(name, 36)
        if found := metrics.calibration:
            points = [(each.predicted, each.observed.value) for each in found.curve]
            bars = [
                [(b.predicted, end) for end in b.observed.ci] for b in found.curve if b.observed.ci
            ]
            series = Series(short, points, pen(index, marker=True), bars if few else ())
            bins.setdefault(cohort, [DIAGONAL]).append(series)
            several = len(metrics.sites) > 1
            parts: dict[str, Figures] = {
                **metrics.sites,
                **({COMBINED: metrics} if several else {}),
            }
            for site, own in parts.items():
                rows.append(_row(site, own, f"{name}: {cohort.lower()}", total=own is metrics))
        if curve := metrics.decision_curve:
            everyone = list(zip(curve.thresholds, curve.treat_all, strict=True))
            guides = [
                Series("Treat all", everyone, {"color": MUTED, "linewidth": 0.9}),
                Series("Treat none", [(0, 0), (1, 0)], GUIDE),
            ]
            points = list(zip(curve.thresholds, curve.model, strict=True))
            benefits.setdefault(cohort, guides).append(Series(short, points, pen(index)))
            most = max(most, *curve.model, *curve.treat_all)
    note = curve_note(target)
    if bins:
        labels = {"xlabel": "Predicted probability", "ylabel": "Observed proportion"}
        yield Plot(
            target.file("calibration"),
            f"Calibration{target.of}.",
            partial(curves, bins, 2.7, **labels, **UNIT),
            note=f"{note}The dotted line is perfect calibration.{' Bars are 95% intervals.' * few}",
            approximate=grouped(target),
        )
    yield Table(
        target.file("calibration"),
        f"Calibration, with 95% intervals{target.of}.",
        ["Site", "Slope", "Intercept", "Brier score"],
        rows,
        note="The ideal slope is 1: below it, risks are too extreme. The ideal intercept is 0: "
        "above it, risks are too low. A dash stands where there is one class, or where the "
        "scores separate the classes.",
        grouped_by="Model and cohort",
        folded=len(rows) > _MOST_OPEN,
    )
    if benefits:
        labels = {"xlabel": "Threshold probability", "ylabel": "Net benefit"}
        yield Plot(
            target.file("decision curves"),
            f"Decision curves{target.of}.",
            partial(curves, benefits, 2.0, xlim=(0, 1), ylim=(-0.15 * most, 1.08 * most), **labels),
            note=f"{note}A model helps at the thresholds where it lies above both grey lines.",
            approximate=grouped(target),
        )


def _row(site: str, figures: Figures, group: str, *, total: bool) -> Row:
    if not (own := figures.calibration):
        why = getattr(figures, "curves_withheld", None) or getattr(figures, "withheld", None)
        return Row([site], group=group, why=why or "too few patients")
    cells = [estimate(own.slope), estimate(own.intercept), estimate(own.brier, ".3f")]
    return Row([site, *cells], group=group, total=total)
