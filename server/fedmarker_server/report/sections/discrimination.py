"""How well the scores rank patients: AUCs, and ROC and precision-recall curves."""

from collections.abc import Iterator
from functools import partial

from fedmarker.study.results import Metrics
from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import Cell, auc, estimate, number, p_value, whole
from fedmarker_server.report.drawing import GUIDE, pen, shortened
from fedmarker_server.report.plots.curves import UNIT, Series, curves
from fedmarker_server.report.plots.forest import Line, forest, pages
from fedmarker_server.report.targets import COMBINED, Target
from fedmarker_server.report.wording import reasons

DIAGONAL = Series("", [(0, 0), (1, 1)], GUIDE)
_ROC = {"xlabel": "1 \N{MINUS SIGN} specificity", "ylabel": "Sensitivity", **UNIT}


def discrimination(target: Target) -> Iterator[Block]:
    yield _aucs(target)
    groups = [_lines(*each) for each in target.evaluated()]
    note = (
        "Squares are sites and diamonds are their combinations, with 95% intervals. The dotted "
        "line is chance."
    )
    for lines in pages(groups):
        yield Plot(
            target.file("forest"), f"AUC by site{target.of}.", partial(forest, lines), note=note
        )
    sites = [each for _, _, metrics in target.evaluated() for each in metrics.sites.items()]
    yield from reasons("AUC withheld.", ((name, site.withheld) for name, site in sites))
    yield from _curves(target) if target.binary else _class_curves(target)
    yield from reasons("Not in the curves.", ((name, site.curves_withheld) for name, site in sites))


def curve_note(target: Target) -> str:
    """What must be said of anything that is drawn from the sites' score histograms."""
    found = [metrics for _, _, metrics in target.evaluated()]
    note = "Approximate: drawn from the mean scores of small groups. " * any(map(_grouped, found))
    if any(metrics.pooled_over_folds for metrics in found):
        note += "Internal validation mixes the scores of several fits. "
    return note


def _grouped(metrics: Metrics) -> bool:
    """Results from before the flag have curves without a classification, always from groups."""
    return metrics.approximate or (metrics.roc is not None and metrics.classification is None)


def _aucs(target: Target) -> Table:
    found = list(target.evaluated())
    columns: dict[str, list[Cell]] = {}
    for _, _, metrics in found:
        mixed, effects = _grouped(metrics), metrics.random_effects
        cells = {
            "Patients": whole(metrics.n),
            "Within-site AUC": auc(metrics.auc, metrics.auc_ci),
            "Pooled AUC": auc(metrics.pooled_auc, metrics.pooled_auc_ci, approximate=mixed),
            "Random-effects AUC": estimate(effects.auc if effects else None),
            "I²": number(effects.i2 if effects else None, ".0%"),
            "τ²": number(effects.tau2 if effects else None, ".3f"),
            "p of Q": p_value(effects.p if effects else None),
            "Unadapted AUC": auc(metrics.auc_unadapted),
        }
        for title, cell in cells.items():
            columns.setdefault(title, []).append(cell)
    notes = {
        "Within-site AUC": "The within-site AUC is each site's own, weighted by its "
        "positive-negative pairs.",
        "Pooled AUC": "The pooled AUC also compares patients of different hospitals or folds, so "
        "it rewards telling hospitals apart.",
        "I²": "Random effects need two sites; I², τ² and Q describe how much the sites differ.",
        "Unadapted AUC": "An external site estimates its own ComBat shift and scale, without "
        "labels; the unadapted AUC leaves that step out.",
    }
    kept = [
        title
        for title, cells in columns.items()
        if title == "Within-site AUC" or any(cell.value is not None for cell in cells)
    ]
    rows = [
        Row(
            [name, *(columns[title][place] for title in kept)],
            group=cohort,
            why="no site has enough patients of each class" if metrics.auc is None else None,
        )
        for place, (cohort, name, metrics) in enumerate(found)
    ]
    note = " ".join(notes[title] for title in kept if title in notes)
    note += " Each AUC is the mean of each class's against the rest." * (not target.binary)
    title = f"Area under the ROC curve, with 95% intervals{target.of}."
    return Table(target.file("auc"), title, ["Model", *kept], rows, note=note, grouped_by="Cohort")


def _lines(cohort: str, name: str, metrics: Metrics) -> list[Line]:
    lines = [Line(f"{shortened(name)}: {cohort.lower()}")]
    lines += [Line(site, auc(own.auc, own.auc_ci), own.n) for site, own in metrics.sites.items()]
    if len(metrics.sites) > 1:
        lines.append(Line(COMBINED, auc(metrics.auc, metrics.auc_ci), metrics.n, summary=True))
    if effects := metrics.random_effects:
        label = f"Random effects (I² = {effects.i2:.0%})"
        lines.append(Line(label, estimate(effects.auc), summary=True))
    return lines


def _curves(target: Target) -> Iterator[Block]:
    rocs: dict[str, list[Series]] = {}
    recalls: dict[str, list[Series]] = {}
    for cohort, name, metrics in target.evaluated():
        index, short = list(target.models).index(name), shortened(name, 18)
        if metrics.roc:
            label = f"{short}: AUC {auc(metrics.auc).text}"
            if metrics.pooled_auc is not None:
                pooled = auc(metrics.pooled_auc, approximate=_grouped(metrics))
                label = f"{short}: pooled AUC {pooled.text}"
            rocs.setdefault(cohort, [DIAGONAL]).append(Series(label, metrics.roc, pen(index)))
        if found := metrics.precision_recall:
            chance = Series("", [(0, found.prevalence), (1, found.prevalence)], GUIDE)
            even, area = estimate(found.break_even), estimate(found.average_precision)
            point = [(found.break_even.value, found.break_even.value)]
            recalls.setdefault(cohort, [chance]).extend(
                [
                    Series(f"{short}: AP {area.text}, BEP {even.text}", found.curve, pen(index)),
                    Series("", point, pen(index, marker=True) | {"ms": 6, "mec": "white"}),
                ]
            )
    note = curve_note(target)
    if rocs:
        draw = partial(curves, rocs, **_ROC)
        yield Plot(target.file("roc"), f"ROC curves{target.of}.", draw, note=note)
    if recalls:
        note += (
            "AP is the average precision. Marks are break-even points (BEP), where precision "
            "equals recall. The dotted line is the prevalence."
        )
        draw = partial(curves, recalls, xlabel="Recall", ylabel="Precision", **UNIT)
        title = f"Precision-recall curves{target.of}."
        yield Plot(target.file("precision recall"), title, draw, note=note)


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
            yield Plot(target.file(f"roc {model}"), title, draw, note=curve_note(target))


def _class_series(target: Target, metrics: Metrics) -> Iterator[Series]:
    for index, (label, own) in enumerate(zip(target.classes, metrics.by_class, strict=False)):
        if own.roc:
            text = f"{shortened(label, 18)}: within-site AUC {estimate(own.auc).text}"
            yield Series(text, own.roc, pen(index))
