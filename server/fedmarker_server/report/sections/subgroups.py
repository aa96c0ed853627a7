"""The AUC within groups of patients."""

from collections.abc import Iterator
from functools import partial

from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import Cell, estimate, whole
from fedmarker_server.report.drawing import shortened
from fedmarker_server.report.plots.forest import Line, forest, pages
from fedmarker_server.report.targets import Target
from fedmarker_server.report.wording import reasons

_REST = "other or missing"
_FEW = "too few patients of a class"


def subgroups(target: Target) -> Iterator[Block]:
    groups, rows, withheld = [], [], []
    for cohort, name, metrics in target.evaluated():
        lines = []
        for own in metrics.subgroups:
            withheld += [(f"{own.column} at {site}", why) for site, why in own.withheld.items()]
            for group in own.groups:
                level, found = group.level or _REST, estimate(group.auc)
                lines.append(Line(f"{shortened(own.column, 18)}: {level}", found, group.n))
                cells: list[Cell | str] = [
                    own.column,
                    level,
                    whole(group.n),
                    *([found] if group.auc else []),
                ]
                why = None if group.auc else _FEW
                rows.append(Row(cells, group=f"{name}: {cohort.lower()}", why=why))
        if lines:
            groups.append([Line(f"{shortened(name)}: {cohort.lower()}"), *lines])
    note = (
        "Exploratory: no difference between groups was tested. Where a site has too few patients "
        f"in a group, they count under “{_REST}”. An AUC is withheld for {_FEW}."
    )
    for lines in pages(groups):
        title = f"Within-site AUC in subgroups{target.of}."
        yield Plot(target.file("subgroups"), title, partial(forest, lines), note=note)
    yield Table(
        target.file("subgroups"),
        f"Within-site AUC in subgroups{target.of}.",
        ["Column", "Group", "Patients", "AUC"],
        rows,
        grouped_by="Model and cohort",
        folded=True,
    )
    yield from reasons("Withheld.", withheld)
