"""A site's side of saved models: whether its table suits them, and what they read of it."""

from collections.abc import Iterator
from dataclasses import replace

from fedmarker.errors import LocalError
from fedmarker.methods.view import Frame, Layout
from fedmarker.privacy.levels import level_of
from fedmarker.study.patients import Patients
from fedmarker.study.plan import Plan
from fedmarker.study.saved_model import SavedInputs
from fedmarker.tables.table import PatientTable

_RECODE = "Recode it, or map its values under `labels:` in site.yaml."


def input_frame(plan: Plan, patients: Patients, layout: Layout) -> Frame:
    """Of a saved model's columns, only those that the plan shows are read."""
    if not (saved := plan.saved().values()):
        return patients.frame(layout)
    spellings = filter(None, (model.trained_as(patients.site) for model in saved))
    unused = set(layout.table_columns()) - set(plan.input_patterns())
    return replace(patients, site=next(spellings, patients.site)).frame(layout, unused)


def check_coding(plan: Plan, table: PatientTable) -> None:
    for name, inputs in _inputs(plan):
        for column in inputs.numbers:
            if table.kind(column) == "text":
                raise LocalError(
                    "other_coding",
                    f"Column {column!r} of {table.path} holds text, but model {name} was trained "
                    f"on numbers. {_RECODE}",
                )
        for column, levels in inputs.categories.items():
            if levels and (own := _values(table, column)) and own.isdisjoint(levels):
                raise LocalError(
                    "other_coding",
                    f"Column {column!r} of {table.path} has none of the values that model {name} "
                    f"knows ({', '.join(levels)}). {_RECODE}",
                )


def saved_warnings(plan: Plan, site: str, table: PatientTable) -> Iterator[str]:
    """For the steward."""
    for name, model in plan.saved().items():
        if model.trained_as(site):
            yield f"A site of this name trained model {name}, so this one is not external to it."
    for name, inputs in _inputs(plan):
        for column, levels in inputs.categories.items():
            if levels and table.find(column) and (new := _values(table, column) - set(levels)):
                yield (
                    f"Model {name} does not know {len(new)} of this site's values of {column}, "
                    f"and counts them as none of its own ({', '.join(levels)})."
                )


def _inputs(plan: Plan) -> list[tuple[str, SavedInputs]]:
    return [(name, inputs) for name, model in plan.saved().items() for inputs in model.reads]


def _values(table: PatientTable, column: str) -> set[str]:
    return set(map(level_of, table.texts(column))) - {""}
