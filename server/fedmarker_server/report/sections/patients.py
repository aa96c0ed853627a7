"""Who was studied."""

from collections.abc import Iterator
from functools import partial

from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Plot, Row, Table, under
from fedmarker_server.report.cells import Cell, whole
from fedmarker_server.report.plots.flow import flow
from fedmarker_server.report.sections.baseline import baseline_tables
from fedmarker_server.report.targets import ROLES


def patients(results: Results) -> Iterator[Block]:
    arms = {
        title: sites
        for role, title in ROLES.items()
        if (sites := {name: site for name, site in results.sites.items() if site.role == role})
    }
    note = "Sites report exclusions as counts. Who was excluded is known only at the site."
    yield Plot("patient flow", "Flow of patients.", partial(flow, arms), note=note)
    rows = []
    for name, site in results.sites.items():
        causes = "; ".join(f"{c.replace('_', ' ')}: {n}" for c, n in site.excluded.items())
        rows.append(Row([name, ROLES[site.role], *_counts(site.found, site.included), causes]))
    every = results.sites.values()
    totals = _counts(sum(site.found for site in every), sum(site.included for site in every))
    rows.append(Row(["All", "", *totals, ""], total=True))
    header = ["Site", "Role", "Found", "Included", "Excluded", "Causes"]
    yield Table("patients", "Patients at each site.", header, rows)
    if results.baseline:
        yield from under("Baseline characteristics", baseline_tables(results.baseline, arms))


def _counts(found: int, included: int) -> list[Cell]:
    return [whole(found), whole(included), whole(found - included)]
