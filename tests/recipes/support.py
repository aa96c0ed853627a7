"""Run a recipe as a user would, and read what it wrote."""

from typer.testing import CliRunner

from fedmarker.cli import build_app
from fedmarker.study.results import Results


def run_tiny(recipe, set_up, out):
    """Returns the results, and the names of the figures and tables."""
    arguments = ["demo", recipe, "--tiny", "--set-up", set_up, "--out", str(out)]
    done = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert "These data are synthetic" in (out / "report.html").read_text("utf-8")
    names = " ".join(
        path.name for folder in ("figures", "tables") for path in (out / folder).iterdir()
    )
    return Results.model_validate_json((out / "results.json").read_text("utf-8")), names
