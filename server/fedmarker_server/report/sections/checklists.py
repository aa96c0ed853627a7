"""Where the report answers the items of TRIPOD+AI (2024) and CLEAR (2023), in our own words."""

from collections.abc import Iterator, Sequence

from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Exhibit, Row, Section, Table, Text

# Each has its items, their topic, the section or the start of the file name that answers them,
# and what the authors must still add.
_TRIPOD = (
    ("6a", "Centres", "patients", "Setting and location"),
    ("7, 12b", "Preparation of predictors", "methods", "Quality checks at the sites"),
    ("8a", "Outcome", "methods", "How and when it was assessed"),
    ("9a, 9b", "Predictors", "models", "Why they were chosen; how and when measured"),
    ("11", "Missing data", "methods", "Why data are missing"),
    ("12a, 12c", "Use of the data, model building, internal validation", "methods", "Rationale"),
    ("12d, 23b", "Differences in performance between centres", "forest", ""),
    ("12e", "Measures of performance", "methods", "Rationale"),
    ("12g, 22", "The full model, which is its model file", "models", "Terms of access"),
    ("13", "Class imbalance", "methods", "Rationale, if a step addresses it"),
    ("14", "Fairness", "subgroups", "The approach taken"),
    ("15", "Output and threshold", "models", ""),
    ("16, 20c", "Training against evaluation data", "baseline cohorts", "Setting and eligibility"),
    ("20a", "Flow of patients", "patient flow", "Patients screened before the tables were made"),
    ("20b", "Characteristics of patients", "baseline", "Dates and treatments"),
    ("21", "Patients and events in each analysis", "confusion", ""),
    ("23a", "Performance, with intervals", "auc", ""),
)
_TRIPOD_LEFT = "1 to 5b, 6b, 6c, 8b, 8c, 9c, 10, 12f, 17 to 19 and 24 to 27c"
_CLEAR = (
    ("15, 38", "Data split and testing", "methods", ""),
    ("17, 18", "Other predictors and the reference standard", "methods", "Their definitions"),
    (
        "21 to 28",
        "Image processing and features",
        "methods",
        "The feature set's resampling, bins and classes",
    ),
    ("29, 30, 32, 33", "Missing data, imbalance, scaling, selection", "methods", ""),
    ("31", "Reliability of segmentation", "icc", "Agreement between readers"),
    ("34, 35, 37", "Algorithm, training and choice of model", "models", ""),
    ("36", "Confounding by site", "site effects", "Other confounders"),
    ("39, 40", "Measures and their uncertainty", "methods", "Rationale"),
    ("41, 42, 48", "Comparisons", "delong", "Whether the comparators suffice"),
    ("43", "Interpretability", "nomogram", ""),
    ("44", "Baseline characteristics", "baseline", ""),
    ("45", "Flow chart", "patient flow", "Eligibility criteria"),
    ("46", "Feature statistics", "features", ""),
    ("47", "Performance", "auc", ""),
    ("57", "The model, which is its model file", "models", "Where it is shared"),
)
_CLEAR_LEFT = "1 to 14, 16, 19, 20, 49 to 56 and 58"


def checklists(results: Results, sections: Sequence[Section]) -> Iterator[Block]:
    """The figures and tables of `sections` have their numbers."""
    yield Text(
        "A run can answer only part of a checklist. Check the paper against the guidelines' own "
        "wording."
    )
    yield _table("TRIPOD+AI", _TRIPOD, _TRIPOD_LEFT, sections)
    if results.record is None or results.record.scans:
        yield _table("CLEAR", _CLEAR, _CLEAR_LEFT, sections)
    else:
        yield Text("CLEAR is for radiomics, and no model of this study reads scans.")


def _table(
    name: str, items: Sequence[tuple[str, str, str, str]], left: str, sections: Sequence[Section]
) -> Table:
    rows = []
    for numbers, topic, key, lacking in items:
        where = _where(key, sections)
        rows.append(Row([numbers, topic, where or "Not in this run", lacking if where else "All"]))
    return Table(
        name,
        f"{name} items.",
        ["Items", "Topic", "Where", "The authors add"],
        rows,
        note=f"Left wholly to the authors: items {left}.",
    )


def _where(key: str, sections: Sequence[Section]) -> str | None:
    for number, section in enumerate(sections, 1):
        if section.key == key:
            return f"Section\N{NO-BREAK SPACE}{number}"
    blocks = (block for section in sections for block in section.blocks)
    named = (b for b in blocks if isinstance(b, Exhibit) and f"{b.name} ".startswith(f"{key} "))
    return next((exhibit.label for exhibit in named), None)
