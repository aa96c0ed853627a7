"""Number the figures and tables, and write the page and their files."""

from pathlib import Path

from markupsafe import Markup

from fedmarker.files import write_atomically
from fedmarker.pages import page_templates
from fedmarker.study.results import Results
from fedmarker.tables.export import write_csv
from fedmarker_server.report.blocks import Plot, Table
from fedmarker_server.report.drawing import rendered
from fedmarker_server.report.outline import exhibits, outline
from fedmarker_server.report.sections.answer import opening

REPORT = "report.html"
EXHIBITS = ("figures/figure-[0-9]*.svg", "figures/figure-[0-9]*.png", "tables/table-[0-9]*.csv")
"""The files that a report has beside it."""


def render_report(results: Results) -> str:
    """The whole report as HTML that loads nothing. The same results give the same text."""
    return _page(results, None)


def write_report(results: Results, folder: Path) -> None:
    """The page, each figure as SVG and PNG, and each table as CSV."""
    write_atomically(folder / REPORT, _page(results, folder).encode())


def _page(results: Results, folder: Path | None) -> str:
    sections = outline(results)
    drawings = {}
    for plot in exhibits(sections, Plot):
        svg, png = rendered(plot, png=folder is not None)
        drawings[plot.number] = Markup(svg)  # Matplotlib has escaped the text within
        if folder:
            write_atomically(folder / "figures" / f"{plot.stem}.svg", svg.encode())
            write_atomically(folder / "figures" / f"{plot.stem}.png", png)
    if folder:
        for table in exhibits(sections, Table):
            write_csv(folder / "tables" / f"{table.stem}.csv", *table.for_file())
    template = page_templates("fedmarker_server.report").get_template("report.html")
    answer = list(opening(results))
    return template.render(results=results, answer=answer, sections=sections, drawings=drawings)
