"""A fit's columns as a paper's table has them: in their own units, and text against a reference."""

from typing import NamedTuple

import numpy as np

from fedmarker.errors import LocalError
from fedmarker.methods.method import Fit, Keep
from fedmarker.methods.scale import Standardize
from fedmarker.methods.view import Floats
from fedmarker.options import unknown


class Term(NamedTuple):
    """A number, or a text column's levels but for the reference."""

    columns: list[int]
    reference: str | None = None


def scales(fit: Fit) -> Floats:
    """Each column's training mean and SD before z-scoring. Selectors come after that."""
    steps = fit.standalone().steps
    start = max(index for index, step in enumerate(steps) if isinstance(step, Standardize))
    for step in steps[start:]:
        if isinstance(step, Standardize):
            both = np.array([step.mean, step.sd])
        elif isinstance(step, Keep):
            both = both[:, step.columns]
    return both


def terms(fit: Fit, references: dict[str, str]) -> list[Term]:
    """The reference is the commonest level, unless `references` names another."""
    categories, shares = fit.view.layout.inputs.categories, scales(fit)[0]
    for name, level in references.items():
        if name not in categories:
            raise _bad_reference(fit, unknown("text column", name, categories))
        if level not in categories[name]:
            raise _bad_reference(fit, unknown(f"level of {name}", level, categories[name]))
    places = {column.name: i for i, column in enumerate(fit.columns) if column.role == "level"}
    found = [Term([i]) for i, column in enumerate(fit.columns) if column.role != "level"]
    for name, levels in categories.items():
        own = {level: places[key] for level in levels if (key := f"{name}={level}") in places}
        reference = references.get(name) or max(own, key=lambda key: shares[own[key]], default="")
        if len(own) == 1 and reference in own:
            found.append(Term(list(own.values()), "any other"))
        elif own:
            found.append(Term([i for level, i in own.items() if level != reference], reference))
    return sorted(found)


def _bad_reference(fit: Fit, problem: str) -> LocalError:
    return LocalError("bad_reference", f"Model {fit.view.model}, `reference`: {problem}")
