"""Who was studied: the flow of patients, and the baseline table."""

from collections.abc import Iterator, Sequence
from functools import partial

from fedmarker.evaluation.baseline.results import Baseline, BaselineColumn, Difference, Summary
from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Plot, Row, Table, Text, under
from fedmarker_server.report.cells import ABOUT, ABSENT, Cell, digits, p_value, whole
from fedmarker_server.report.plots.flow import flow
from fedmarker_server.report.wording import listed, sentence

_ROLES = {"train": "Training", "validate": "External validation"}
_TESTS = {
    "t": "t",
    "anova": "ANOVA",
    "mann_whitney": "Mann-Whitney",
    "kruskal_wallis": "Kruskal-Wallis",
    "chi_square": "χ²",
    "fisher": "Fisher",
}
_SITES_ACROSS = 5


def patients(results: Results) -> Iterator[Block]:
    arms = {
        title: sites
        for role, title in _ROLES.items()
        if (sites := {name: site for name, site in results.sites.items() if site.role == role})
    }
    note = "Sites report exclusions as counts. Who was excluded is known only at the site."
    yield Plot("patient flow", "Flow of patients.", partial(flow, arms), note=note)
    rows = []
    for name, site in results.sites.items():
        causes = "; ".join(f"{c.replace('_', ' ')}: {n}" for c, n in site.excluded.items())
        rows.append(Row([name, _ROLES[site.role], *_counts(site.found, site.included), causes]))
    sites = results.sites.values()
    totals = _counts(sum(site.found for site in sites), sum(site.included for site in sites))
    rows.append(Row(["All", "", *totals, ""], total=True))
    header = ["Site", "Role", "Found", "Included", "Excluded", "Causes"]
    yield Table("patients", "Patients at each site.", header, rows)
    if results.baseline:
        yield from under("Baseline characteristics", _baseline(results.baseline))


def _counts(found: int, included: int) -> list[Cell]:
    return [whole(found), whole(included), whole(found - included)]


def _baseline(baseline: Baseline) -> Iterator[Block]:
    columns, classes = baseline.columns, baseline.classes
    roles = {
        role: title for role, title in _ROLES.items() if any(role in c.groups for c in columns)
    }
    for role, title in roles.items():
        yield _table(
            f"baseline {title}",
            f"{title} patients, by {baseline.outcome}.",
            ["All", *(name[:1].upper() + name[1:] for name in classes)],
            [
                (c, [own.overall, *map(own.classes.get, classes)], c.between_classes.get(role, []))
                for c in columns
                if (own := c.groups.get(role))
            ],
        )
    if len(roles) == 2:
        both = [c for c in columns if roles.keys() <= c.groups.keys()]
        found = [(c, [c.groups[role].overall for role in roles], c.between_roles) for c in both]
        title = "Training against external validation patients."
        yield _table("baseline cohorts", title, list(roles.values()), found)
    sites = list(dict.fromkeys(site for column in columns for site in column.sites))
    for start in range(0, len(sites) if len(sites) > len(roles) else 0, _SITES_ACROSS):
        some = sites[start : start + _SITES_ACROSS]
        found = [
            (c, [c.sites[s].overall if s in c.sites else None for s in some], []) for c in columns
        ]
        table = _table("baseline sites", "Patients by site.", some, found)
        table.folded = len(sites) > 2 * _SITES_ACROSS
        yield table
    if baseline.notes:
        yield Text(" ".join(map(sentence, baseline.notes)), aside=True)


def _table(
    name: str,
    title: str,
    header: list[str],
    found: Sequence[tuple[BaselineColumn, list[Summary | None], list[Difference]]],
) -> Table:
    tested = any(tests for _, _, tests in found)
    rows, lacking = [], dict[str, None]()
    for column, summaries, tests in found:
        # Tests of means stand beside the means, and tests of ranks beside the medians.
        for place, (label, cells) in enumerate(_lines(column, summaries)):
            ranks = ("mann_whitney", "kruskal_wallis")
            own = [t for t in tests if place == int(t.test in ranks)]
            beside: list[Cell | str] = ["", ""]
            if own:
                test = min(own, key=lambda each: each.approximate)
                beside = [p_value(test.p, approximate=test.approximate), _TESTS[test.test]]
            rows.append(Row([label, *cells, *(beside if tested else ())], group=column.name))
        lacking |= dict.fromkeys(site for own in summaries if own for site in own.lacks)
    note = "Percentages are of the patients described. " + "Tests pool the sites. " * tested
    if lacking or any(None in summaries for _, summaries, _ in found):
        where = f" This affects {listed(lacking)}." if lacking else ""
        note += (
            f"A dash, or “withheld”, stands where there are no values, or too few to show.{where}"
        )
    header = ["Characteristic", *header, *(("p", "Test") if tested else ())]
    return Table(name, title, header, rows, note=note, grouped_by="Column")


def _lines(
    column: BaselineColumn, summaries: list[Summary | None]
) -> Iterator[tuple[str, list[Cell]]]:
    if column.kind == "number":
        yield "Mean ± SD", [_mean(own) for own in summaries]
        yield "Median (IQR)", [_median(own) for own in summaries]
    for level in column.levels:
        yield f"{level}, n (%)", [_share(own, level) for own in summaries]
    incomplete = {
        "Missing, n": [own and own.missing for own in summaries],
        "Withheld, n": [own and own.withheld for own in summaries],
    }
    if column.kind == "number" or any(map(any, incomplete.values())):
        yield "Described, n", [whole(own.n if own else None) for own in summaries]
    for label, counts in incomplete.items():
        if any(counts):
            yield label, [whole(n if isinstance(n, int) else None) for n in counts]


def _form(summary: Summary) -> str:
    spread = summary.sd or abs(summary.mean or 0)
    return ".1f" if 3 <= spread < 1000 else ".2f" if 0.1 <= spread < 3 else ".3g"


def _mean(own: Summary | None) -> Cell:
    if not own or own.mean is None:
        return Cell(ABSENT)
    return Cell(" ± ".join(digits(v, _form(own)) for v in (own.mean, own.sd) if v is not None))


def _median(own: Summary | None) -> Cell:
    if not own or not own.quartiles:
        return Cell(ABSENT)
    first, median, third = (digits(value, _form(own)) for value in own.quartiles)
    text = f"{ABOUT * own.approximate}{median} ({first} to {third})"
    return Cell(text, approximate=own.approximate)


def _share(own: Summary | None, level: str) -> Cell:
    if not own or not own.n or (n := own.counts.get(level, 0)) is None:
        return Cell(ABSENT)
    return Cell(f"{n:,} ({n / own.n:.1%})")
