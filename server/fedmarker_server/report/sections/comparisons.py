"""The models against each other, the tumour's volume, each hospital alone and the pooled fit."""

from collections.abc import Iterator

from fedmarker.evaluation.comparison.results import Comparison, Difference, SiteAlone
from fedmarker_server.report.blocks import Block, Row, Table
from fedmarker_server.report.cells import Cell, estimate, number, p_value, whole
from fedmarker_server.report.targets import COMBINED, Target, by_cohort
from fedmarker_server.report.wording import reasons

_MOST_OPEN = 30
_TEST = ["p", "p, Holm"]
_PAIR = ["First", "Second", "First AUC", "Second AUC", "Difference (95% CI)", *_TEST]


def comparisons(target: Target) -> Iterator[Block]:
    found = target.comparators
    cohorts = by_cohort(found.external, found.cv)
    note = "AUCs are within-site, on the same patients. Holm's p allows for the other pairs."
    if found.volume_direction:
        note += (
            f" Tumour volume alone counts {found.volume_direction} tumours as positive; the "
            "training sites chose that direction, which favours it in internal validation."
        )
    rows = [row for cohort, own in cohorts.items() for row in _pairs(own, cohort)]
    yield Table(
        target.file("delong"),
        f"Paired DeLong tests{target.of}.",
        _PAIR,
        rows,
        note=note,
        grouped_by="Cohort",
        folded=len(rows) > _MOST_OPEN,
    )
    sites = {
        f"{site} ({cohort.lower()})": each
        for cohort, own in cohorts.items()
        for site, each in own.sites.items()
        if len(own.sites) > 1
    }
    rows = [row for site, own in sites.items() for row in _pairs(own, site)]
    title = f"Paired DeLong tests at each site{target.of}."
    yield Table(target.file("delong sites"), title, _PAIR, rows, grouped_by="Site", folded=True)
    missing = {**cohorts, **sites}.items()
    yield from reasons("Not compared.", ((name, own.withheld) for name, own in missing))
    yield _alone(target)
    yield _pooled(target)


def _test(difference: Difference | None) -> list[Cell]:
    p, holm = (difference.p, difference.p_holm) if difference else (None, None)
    return [estimate(difference, "+.3f"), p_value(p), p_value(holm)]


def _pairs(own: Comparison, group: str) -> Iterator[Row]:
    for pair in own.pairs:
        aucs = (number(own.aucs[name].value, ".3f") for name in (pair.first, pair.second))
        yield Row([pair.first, pair.second, *aucs, *_test(pair.difference)], group=group)


def _alone(target: Target) -> Table:
    rows = []
    for model, found in target.comparators.alone.items():
        parts: dict[str, SiteAlone] = {**found.sites, COMBINED: found}
        for site, own in parts.items():
            cells: list[Cell | str] = [site]
            if own.alone:
                aucs = (number(value, ".3f") for value in (own.alone.value, own.federated))
                cells += [whole(own.n), *aucs, *_test(own.gain)]
            rows.append(Row(cells, group=model, total=own is found, why=own.withheld))
    return Table(
        target.file("hospitals alone"),
        f"Each hospital alone against the federation{target.of}.",
        ["Site", "Patients", "AUC alone", "AUC federated", "Gain (95% CI)", *_TEST],
        rows,
        note="The same model was fitted on one hospital's patients. Both are scored on that "
        "hospital's held-out patients, and compared by DeLong's paired test.",
        grouped_by="Model",
        folded=len(rows) > 2 * _MOST_OPEN,
    )


def _pooled(target: Target) -> Table:
    rows = []
    for model, found in target.comparators.pooled.items():
        for cohort, own in by_cohort(found.external, found.cv).items():
            aucs = [number(own.pooled, ".3f"), number(own.federated, ".3f")]
            rows.append(Row([model, cohort, *aucs, number(own.distance, "+.3f")]))
        if found.withheld:
            rows.append(Row([model], why=found.withheld))
    return Table(
        target.file("pooled fit"),
        f"The federation against a fit on all training patients in one place{target.of}.",
        ["Model", "Cohort", "AUC of the pooled fit", "AUC federated", "Difference"],
        rows,
        note="Only a simulation can make this comparison.",
    )
