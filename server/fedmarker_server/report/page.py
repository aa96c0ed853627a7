"""Put the words, tables and figures together as one page."""

from functools import partial

from fedmarker.pages import page_templates
from fedmarker.study.results import Results
from fedmarker_server.report import figures, wording
from fedmarker_server.report.svg import inline_svg


def render_report(results: Results) -> str:
    """The whole report as HTML that loads nothing. The same results give the same text."""
    templates = page_templates("fedmarker_server.report")
    templates.globals.update(
        wording=wording,
        evaluations=figures.evaluations,
        forest_plot=partial(inline_svg, figures.forest_plot),
        training_curve=partial(inline_svg, figures.training_curve),
        roc_curve=partial(inline_svg, figures.roc_curve),
    )
    return templates.get_template("report.html").render(results=results)
