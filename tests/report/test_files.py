import csv
import re
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from fedmarker.evaluation.assessment import Study
from fedmarker.study.results import Results
from fedmarker_server.outputs import write_outputs
from fedmarker_server.report.page import write_report
from tests.report.conftest import COLUMN, LEVEL, SITE
from tests.report.example import example_results

NAMES = {SITE: "=1+<b>北京</b>", COLUMN: "@<i>$x^$</i>", LEVEL: "-<u>", "clinic": "+</svg>../a"}


@pytest.fixture(scope="module")
def out(study, tmp_path_factory):
    """The study's report, with odd names for a site, a column, a level and a model."""
    text = study.results.model_dump_json()
    for plain, odd in NAMES.items():
        text = re.sub(rf"\b{plain}\b", odd, text)
    folder = tmp_path_factory.mktemp("report")
    with warnings.catch_warnings(action="error"):
        write_report(Results.model_validate_json(text), folder)
    return folder


def rows(out, name):
    (path,) = out.glob(f"tables/table-??-{name}.csv")
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_every_numbered_figure_and_table_has_its_files(out):
    page = (out / "report.html").read_text("utf-8")
    for kind, patterns in {"Figure": ("*.svg", "*.png"), "Table": ("*.csv",)}.items():
        numbers = list(map(int, re.findall(rf"<strong>{kind} (\d+)\.", page)))
        assert len(numbers) > 10 and numbers == list(range(1, len(numbers) + 1))
        for pattern in patterns:
            stems = sorted(path.stem for path in out.glob(f"{kind.lower()}s/{pattern}"))
            assert [int(stem.split("-")[1]) for stem in stems] == numbers
            assert all(re.fullmatch("[a-z0-9-]+", stem) and stem in page for stem in stems)
    assert all(path.read_text("utf-8") in page for path in out.glob("figures/*.svg"))
    with Image.open(next(out.glob("figures/*roc.png"))) as picture:
        assert picture.width == 7 * 300 and picture.info["dpi"] == pytest.approx((300, 300), 1e-4)


def test_names_stay_text_in_the_page_the_figures_and_the_tables(out):
    page = (out / "report.html").read_text("utf-8")
    assert not re.search("<[biu]>", page) and page.count("</svg>") == page.count("<svg")
    drawn = " ".join(
        text
        for path in out.glob("figures/*.svg")
        for text in ElementTree.parse(path).getroot().itertext()
    )
    tables = (csv.reader(path.read_text("utf-8").splitlines()) for path in out.glob("tables/*"))
    cells = {cell for table in tables for row in table for cell in row}
    for name in NAMES.values():
        assert name in drawn and f"'{name}" in cells
    for cell in cells:
        if cell.lstrip().startswith(tuple("=+-@")):
            float(cell)


def test_tables_hold_the_figures_in_full_and_mark_approximate_ones(study, out):
    found, row = study.results.models["image"].external, rows(out, "auc")[0]
    assert (row["Cohort"], row["Model"]) == ("External validation", "image")
    columns = [f"Within-site AUC{end}" for end in ("", ", 95% CI low", ", 95% CI high")]
    assert [float(row[column]) for column in columns] == [found.auc, *found.auc_ci]
    assert row["Pooled AUC, approximate"] == "True" and "Within-site AUC, approximate" not in row
    sensitivity = float(rows(out, "classification")[0]["Sensitivity"])
    assert sensitivity == found.classification.sensitivity.value
    marked = {
        p.stem[10:] for p in out.glob("figures/*.svg") if "Approximate" in p.read_text("utf-8")
    }
    assert {"roc", "precision-recall", "calibration", "decision-curves", "scores"} <= marked
    assert not {"forest", "confusion"} & marked


def test_an_earlier_runs_files_move_aside_and_the_users_own_stay(tmp_path):
    first = Study(example_results(cv=None), {}, {})
    own = {Path("tables/patients.csv"): b"mine", Path("figures/scan.png"): b"mine"}
    write_outputs(first, tmp_path)
    before = files(tmp_path)
    for path, content in own.items():
        (tmp_path / path).write_bytes(content)
    write_outputs(first, tmp_path)
    assert files(tmp_path) == before | own
    write_outputs(replace(first, results=example_results(cv=None, external=None)), tmp_path)
    assert files(tmp_path / "earlier" / "1") == before
    assert own.items() <= files(tmp_path).items()
    assert list(tmp_path.glob("earlier/1/figures/*roc*")) and not list(
        tmp_path.glob("figures/*roc*")
    )
