"""The report's sections, in order. One with nothing to show is left out."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from fedmarker.study.results import Results
from fedmarker_server.report.blocks import Block, Plot, Section, Table, under
from fedmarker_server.report.sections.calibration import calibration
from fedmarker_server.report.sections.checklists import checklists
from fedmarker_server.report.sections.classification import classification
from fedmarker_server.report.sections.comparisons import comparisons
from fedmarker_server.report.sections.discrimination import discrimination
from fedmarker_server.report.sections.methods import methods, privacy
from fedmarker_server.report.sections.models import models
from fedmarker_server.report.sections.patients import patients
from fedmarker_server.report.sections.site_effects import site_effects
from fedmarker_server.report.sections.subgroups import subgroups
from fedmarker_server.report.sections.survival import survival
from fedmarker_server.report.targets import each_target

E = TypeVar("E", Plot, Table)


def outline(results: Results) -> list[Section]:
    """With their figures and tables numbered."""
    parts: list[tuple[str, str, Iterable[Block]]] = [
        ("patients", "Patients", patients(results)),
        ("discrimination", "Discrimination", each_target(results, discrimination)),
        ("classification", "Classification and scores", each_target(results, classification)),
        ("calibration", "Calibration and clinical utility", each_target(results, calibration)),
        ("comparisons", "Comparisons", each_target(results, comparisons)),
        ("subgroups", "Subgroups", each_target(results, subgroups)),
        ("survival", "Survival", survival(results)),
        ("site-effects", "Site effects", site_effects(results)),
        ("models", "The models", models(results)),
        ("methods", "Methods", methods(results)),
        ("privacy", "Privacy", privacy(results)),
    ]
    sections = [Section(key, title, own) for key, title, all_ in parts if (own := under("", all_))]
    _number(sections)
    sections.append(Section("checklists", "Reporting checklists", [*checklists(results, sections)]))
    _number(sections)
    return sections


def exhibits(sections: Sequence[Section], kind: type[E]) -> Iterator[E]:
    return (block for section in sections for block in section.blocks if isinstance(block, kind))


def _number(sections: Sequence[Section]) -> None:
    for own in (exhibits(sections, Plot), exhibits(sections, Table)):
        for number, exhibit in enumerate(own, 1):
            exhibit.number = number
