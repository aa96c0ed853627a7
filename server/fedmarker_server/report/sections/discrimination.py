"""How well the scores rank patients."""

from collections.abc import Iterator
from functools import partial

from fedmarker.study.results import Metrics
from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import Cell, auc, estimate, number, p_value, whole
from fedmarker_server.report.drawing import shortened
from fedmarker_server.report.plots.forest import Line, forest, pages
from fedmarker_server.report.sections.roc import from_groups, roc_curves
from fedmarker_server.report.targets import COMBINED, Target, counted
from fedmarker_server.report.wording import reasons


def discrimination(target: Target) -> Iterator[Block]:
    yield _aucs(target)
    groups = [_lines(*each) for each in target.evaluated()]
    note = (
        "Squares are sites and diamonds are their combinations, with 95% intervals. The dotted "
        "line is chance."
    )
    by_site = list(pages(groups))
    if len(by_site) > 1:
        title = f"Within-site AUC of each model, with 95% intervals{target.of}."
        yield Plot(target.file("overview"), title, partial(forest, _overview(target)))
    for lines in by_site:
        yield Plot(
            target.file("forest"), f"AUC by site{target.of}.", partial(forest, lines), note=note
        )
    sites = [each for _, _, metrics in target.evaluated() for each in metrics.sites.items()]
    yield from reasons("AUC withheld.", ((name, site.withheld) for name, site in sites))
    yield from roc_curves(target)
    yield from reasons("Not in the curves.", ((name, site.curves_withheld) for name, site in sites))


def _aucs(target: Target) -> Table:
    found = list(target.evaluated())
    columns: dict[str, list[Cell]] = {}
    for _, _, metrics in found:
        mixed, effects = from_groups(metrics), metrics.random_effects
        cells = {
            "Patients": whole(counted(metrics)),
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


def _overview(target: Target) -> list[Line]:
    lines: dict[str, list[Line]] = {}
    for cohort, name, own in target.evaluated():
        lines.setdefault(cohort, [Line(cohort)]).append(
            Line(name, auc(own.auc, own.auc_ci), counted(own))
        )
    return [line for group in lines.values() for line in group]


def _lines(cohort: str, name: str, metrics: Metrics) -> list[Line]:
    lines = [Line(f"{shortened(name)}: {cohort.lower()}")]
    lines += [Line(site, auc(own.auc, own.auc_ci), own.n) for site, own in metrics.sites.items()]
    if len(metrics.sites) > 1:
        lines.append(
            Line(COMBINED, auc(metrics.auc, metrics.auc_ci), counted(metrics), summary=True)
        )
    if effects := metrics.random_effects:
        label = f"Random effects (I² = {effects.i2:.0%})"
        lines.append(Line(label, estimate(effects.auc), summary=True))
    return lines
