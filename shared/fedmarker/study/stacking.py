"""The columns that a model takes from others' scores, and that a joint network takes in."""

from typing import TYPE_CHECKING

from fedmarker.methods.view import Layout
from fedmarker.networks.blueprint import Blueprint

if TYPE_CHECKING:
    from fedmarker.study.plan import Plan


def score_columns(plan: "Plan", name: str, outcome: str) -> dict[tuple[str, str], tuple[str, ...]]:
    """By model and outcome: another model's score of this outcome, or else of each of its own."""
    columns = {}
    for other in plan.models[name].scores():
        predicted = plan.outcomes_of(other)
        for each in [each for each in predicted if each.key == outcome] or predicted:
            stem = f"{other} score" + f" of {each.key}" * (each.key != outcome)
            several = len(each.class_names) > 2
            names = (f"{stem}: {label}" for label in each.class_names) if several else [stem]
            columns[other, each.key] = tuple(names)
    return columns


def branch_columns(plan: "Plan", name: str, table: Layout) -> list[list[str]]:
    """A joint network's image features, and its other inputs. An empty branch is left out."""
    scores = score_columns(plan, name, plan.outcomes_of(name)[0].key).values()
    columns = table.columns()
    others = [column.name for column in columns if column.role in ("number", "level")]
    image = [column.name for column in columns if column.role == "image"]
    return list(filter(None, [image, others + [column for own in scores for column in own]]))


def blueprint_of(plan: "Plan", name: str, table: Layout | None) -> Blueprint:
    classes = [len(outcome.class_names) for outcome in plan.outcomes_of(name)]
    branches = branch_columns(plan, name, table) if table else []
    return plan.networks()[name].blueprint(classes, list(map(len, branches)))
