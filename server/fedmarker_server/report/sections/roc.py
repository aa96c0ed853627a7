"""ROC and precision-recall curves."""

from collections.abc import Iterator
from functools import partial

from fedmarker.evaluation.metric_results import Curve
from fedmarker.study.results import Metrics
from fedmarker_server.report.blocks import Block, Plot
from fedmarker_server.report.cells import auc, estimate
from fedmarker_server.report.drawing import GUIDE, pen, shortened
from fedmarker_server.report.plots.curves import UNIT, Series, curves
from fedmarker_server.report.targets import Target
from fedmarker_server.report.wording import reasons

DIAGONAL = Series("", [(0, 0), (1, 1)], GUIDE)
_ROC = {"xlabel": "1 \N{MINUS SIGN} specificity", "ylabel": "Sensitivity", **UNIT}
_FEWEST_GROUPS = 3


def roc_curves(target: Target) -> Iterator[Block]:
    yield from _curves(target) if target.binary else _class_curves(target)
    coarse = (
        (f"{name} in {cohort.lower()}", "a class has so few groups that its curve would mislead")
        for cohort, name, metrics in target.evaluated()
        for roc in (metrics.roc, *(own.roc for own in metrics.by_class))
        if roc and not _drawable(roc, metrics)
    )
    yield from reasons("Not drawn.", coarse)


def _drawable(roc: Curve, metrics: Metrics) -> bool:
    """One or two groups' means can draw a perfect curve for a modest AUC."""
    steps = min(len(set(axis)) - 1 for axis in zip(*roc, strict=True))
    return steps >= _FEWEST_GROUPS or not from_groups(metrics)


def grouped(target: Target) -> bool:
    return any(from_groups(metrics) for _, _, metrics in target.evaluated())


def curve_note(target: Target) -> str:
    """What must be said of anything that is drawn from the sites' score histograms."""
    found = [metrics for _, _, metrics in target.evaluated()]
    note = "Approximate: drawn from the mean scores of small groups. " * grouped(target)
    if any(metrics.pooled_over_folds for metrics in found):
        note += "Internal validation mixes the scores of several fits. "
    return note


def from_groups(metrics: Metrics) -> bool:
    """Results from before the flag have curves without a classification, always from groups."""
    return metrics.approximate or (metrics.roc is not None and metrics.classification is None)


def _curves(target: Target) -> Iterator[Block]:
    rocs: dict[str, list[Series]] = {}
    recalls: dict[str, list[Series]] = {}
    for cohort, name, metrics in target.evaluated():
        index, short = list(target.models).index(name), shortened(name, 18)
        if metrics.roc and not _drawable(metrics.roc, metrics):
            continue
        if metrics.roc:
            label = f"{short}: AUC {auc(metrics.auc).text}"
            if metrics.pooled_auc is not None:
                pooled = auc(metrics.pooled_auc, approximate=from_groups(metrics))
                label = f"{short}: pooled AUC {pooled.text}"
            rocs.setdefault(cohort, [DIAGONAL]).append(Series(label, metrics.roc, pen(index)))
        if found := metrics.precision_recall:
            chance = Series("", [(0, found.prevalence), (1, found.prevalence)], GUIDE)
            even, area = estimate(found.break_even), estimate(found.average_precision)
            point = [(found.break_even.value, found.break_even.value)]
            recalls.setdefault(cohort, [chance]).extend(
                [
                    Series(f"{short}: AP {area.text}, BEP {even.text}", found.curve, pen(index)),
                    Series(
                        "", point, pen(index, marker=True) | {"ms": 6, "mec": "black", "zorder": 3}
                    ),
                ]
            )
    note = curve_note(target)
    if rocs:
        draw = partial(curves, rocs, **_ROC)
        yield Plot(
            target.file("roc"),
            f"ROC curves{target.of}.",
            draw,
            note=note,
            approximate=grouped(target),
        )
    if recalls:
        note += (
            "AP is the average precision. Marks are break-even points (BEP), where precision "
            "equals recall. The dotted line is the prevalence."
        )
        draw = partial(curves, recalls, xlabel="Recall", ylabel="Precision", **UNIT)
        title = f"Precision-recall curves{target.of}."
        yield Plot(
            target.file("precision recall"), title, draw, note=note, approximate=grouped(target)
        )


def _class_curves(target: Target) -> Iterator[Block]:
    for model in target.models:
        groups = {
            cohort: [DIAGONAL, *series]
            for cohort, name, metrics in target.evaluated()
            if name == model and (series := list(_class_series(target, metrics)))
        }
        if groups:
            title = f"ROC curves of {model}, each class against the rest{target.of}."
            draw = partial(curves, groups, **_ROC)
            yield Plot(
                target.file(f"roc {model}"),
                title,
                draw,
                note=curve_note(target),
                approximate=grouped(target),
            )


def _class_series(target: Target, metrics: Metrics) -> Iterator[Series]:
    for index, (label, own) in enumerate(zip(target.classes, metrics.by_class, strict=False)):
        if own.roc and _drawable(own.roc, metrics):
            text = f"{shortened(label, 18)}: within-site AUC {estimate(own.auc).text}"
            yield Series(text, own.roc, pen(index))
