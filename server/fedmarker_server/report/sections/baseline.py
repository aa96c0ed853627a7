"""The baseline tables: by outcome, by cohort and by site."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fedmarker.evaluation.baseline.results import Baseline, BaselineColumn, Difference, Summary
from fedmarker_server.report.blocks import Block, Row, Table, Text
from fedmarker_server.report.cells import ABOUT, ABSENT, Cell, digits, p_value, whole
from fedmarker_server.report.targets import ROLES
from fedmarker_server.report.wording import listed, sentence

_TESTS = {
    "t": "t",
    "anova": "ANOVA",
    "mann_whitney": "Mann-Whitney",
    "kruskal_wallis": "Kruskal-Wallis",
    "chi_square": "χ²",
    "fisher": "Fisher",
}
_SITES_ACROSS = 4
_MOST_OPEN = 32


def baseline_tables(baseline: Baseline, arms: Mapping[str, Iterable[str]]) -> Iterator[Block]:
    """`arms` has the sites of each role, by its title."""
    columns, classes = baseline.columns, baseline.classes
    roles = {role: title for role, title in ROLES.items() if any(role in c.groups for c in columns)}
    for place, (role, title) in enumerate(roles.items()):
        table = _table(
            f"baseline {title}",
            f"{title} patients, by {baseline.outcome}.",
            ["All", *(name[:1].upper() + name[1:] for name in classes)],
            [
                (c, [own.overall, *map(own.classes.get, classes)], c.between_classes.get(role, []))
                for c in columns
                if (own := c.groups.get(role))
            ],
        )
        table.folded &= place > 0
        yield table
    if len(roles) == 2:
        both = [c for c in columns if roles.keys() <= c.groups.keys()]
        found = [(c, [c.groups[role].overall for role in roles], c.between_roles) for c in both]
        title = "Training against external validation patients."
        yield _table("baseline cohorts", title, list(roles.values()), found)
    for title, named in arms.items():
        sites = [site for site in named if any(site in column.sites for column in columns)]
        for start in range(0, len(sites) if len(sites) > 1 else 0, _SITES_ACROSS):
            some = sites[start : start + _SITES_ACROSS]
            found = [
                (c, [c.sites[site].overall if site in c.sites else None for site in some], [])
                for c in columns
            ]
            which = f" ({start + 1} to {start + len(some)} of {len(sites)})" * (some != sites)
            caption = f"{title} patients, by site{which}."
            table = _table(f"baseline sites {title}", caption, some, found)
            table.folded |= len(sites) > _SITES_ACROSS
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
    rows, lacking = _sizes([summaries for _, summaries, _ in found], tested), dict[str, None]()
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
    note = "Percentages leave out missing and withheld values. " + "Tests pool the sites. " * tested
    if lacking or any(Cell(ABSENT) in row.cells for row in rows):
        where = f" This affects {listed(lacking)}." if lacking else ""
        note += (
            f"A dash, or “withheld”, stands where there are no values, or too few to show.{where}"
        )
    header = ["Characteristic", *header, *(("p", "Test") if tested else ())]
    return Table(
        name, title, header, rows, note=note, grouped_by="Column", folded=len(rows) > _MOST_OPEN
    )


def _sizes(found: list[list[Summary | None]], tested: bool) -> list[Row]:
    sizes = [
        whole(max((own.n + own.missing + own.withheld for own in each if own), default=None))
        for each in zip(*found, strict=True)
    ]
    return [Row(["Patients, n", *sizes, *["", ""] * tested], total=True)] if found else []


def _lines(
    column: BaselineColumn, summaries: list[Summary | None]
) -> Iterator[tuple[str, list[Cell]]]:
    if column.kind == "number":
        form = _form(summaries)
        yield "Mean ± SD", [_mean(own, form) for own in summaries]
        yield "Median (IQR)", [_median(own, form) for own in summaries]
    for level in column.levels:
        yield f"{level}, n (%)", [_share(own, level) for own in summaries]
    incomplete = {
        "Missing, n": [own and own.missing for own in summaries],
        "Withheld, n": [own and own.withheld for own in summaries],
    }
    for label, counts in incomplete.items():
        if any(counts):
            yield label, [whole(n if isinstance(n, int) else None) for n in counts]


def _form(summaries: list[Summary | None]) -> str:
    spread = max((own.sd or abs(own.mean or 0) for own in summaries if own), default=0)
    return ".1f" if 3 <= spread < 1000 else ".2f" if 0.1 <= spread < 3 else ".3g"


def _mean(own: Summary | None, form: str) -> Cell:
    if not own or own.mean is None:
        return Cell(ABSENT)
    return Cell(" ± ".join(digits(v, form) for v in (own.mean, own.sd) if v is not None))


def _median(own: Summary | None, form: str) -> Cell:
    if not own or not own.quartiles:
        return Cell(ABSENT)
    first, median, third = (digits(value, form) for value in own.quartiles)
    text = f"{median}{ABOUT * own.approximate}"
    return Cell(text, ci_text=f"{first} to {third}", approximate=own.approximate)


def _share(own: Summary | None, level: str) -> Cell:
    if not own or not own.n or (n := own.counts.get(level, 0)) is None:
        return Cell(ABSENT)
    return Cell(f"{n:,} ({n / own.n:.1%})")
