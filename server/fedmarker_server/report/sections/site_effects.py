"""How much features differ between sites, before and after ComBat."""

from collections.abc import Iterator
from functools import partial

from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Plot, Row, Table
from fedmarker_server.report.cells import number, whole
from fedmarker_server.report.drawing import pen
from fedmarker_server.report.plots.curves import Series, curves
from fedmarker_server.report.wording import reasons


def site_effects(results: Results) -> Iterator[Block]:
    groups, rows, shifts = {}, [], []
    for name, found in results.site_effects.items():
        if not (found.before and found.after):
            rows.append(Row([name], why=found.reason))
            continue
        both = {"Before ComBat": found.before, "After ComBat": found.after}
        groups[name] = [
            Series(label, [(p, 100 * eta) for p, eta in enumerate(own.percentiles)], pen(1 - index))
            for index, (label, own) in enumerate(both.items())
        ]
        means = [number(own.mean, ".1%") for own in both.values()]
        shares = [number(own.significant, ".0%") for own in both.values()]
        rows.append(Row([name, whole(found.features), whole(found.batches), *means, *shares]))
        shifts += [
            Row([site, number(before), number(found.after.shifts.get(site))], group=name)
            for site, before in found.before.shifts.items()
        ]
    if groups:
        labels = {"xlabel": "Percentile of features", "ylabel": "Variance between batches, %"}
        yield Plot(
            "site effects",
            "Site effects before and after ComBat.",
            partial(curves, groups, 1.9, xlim=(0, 100), ylim=(0, None), **labels),
            note="Each feature's share of variance that lies between batches (η²). A batch is a "
            "site, or a scanner within it.",
        )
    header = ["Mean η² before", "Mean η² after", "Differing before", "Differing after"]
    yield Table(
        "site effects",
        "Site effects before and after ComBat.",
        ["Model", "Features", "Batches", *header],
        rows,
        note="A feature differs if its one-way ANOVA across batches has p < 0.05. ComBat is fitted "
        "to these same patients, so a fall is expected; it does not show better prediction.",
    )
    yield Table(
        "site shifts",
        "Each site's mean distance from ComBat's target, in standard deviations.",
        ["Site", "Before", "After"],
        shifts,
        grouped_by="Model",
        folded=len(shifts) > 20,
    )
    lacking = (site for found in results.site_effects.values() for site in found.lacks)
    yield from reasons("Left out.", ((site, "it gave no figures") for site in lacking))
