"""A model that is the winner among many table models."""

from collections import Counter
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple, Self

from pydantic import ValidationError, model_validator

from fedmarker.features.sources import Part
from fedmarker.federation.task import Allowance, Task
from fedmarker.methods.classifier import Classifier
from fedmarker.methods.method import Method, total_allowance
from fedmarker.methods.robustness import Robustness
from fedmarker.options import switch
from fedmarker.study.grid import Grid, label
from fedmarker.study.model import Model
from fedmarker.study.table_model import TableModel


class Candidate(NamedTuple):
    inputs: int
    """Its place among the search's inputs."""
    select: tuple[Method, ...]
    resample: Method | None
    classifier: Classifier


class SearchModel(Model):
    """`harmonize` and `robustness` act on the inputs that have image features, if any has."""

    search: Grid
    robustness: Robustness | None = None

    def variants(self) -> list[Model]:
        return [self.model_of(index) for index in range(len(self.search.inputs))]

    def candidates(self) -> list[Candidate]:
        grid = self.search
        stages = product(range(len(grid.inputs)), grid.select, grid.resample, grid.classifier)
        return [Candidate(*chosen) for chosen in stages]

    def model_of(self, index: int, candidate: Candidate | None = None) -> TableModel:
        """With the candidate's steps, or with none but those that prepare its inputs."""
        inputs = list(self.search.inputs.values())
        shared = inputs[index].source or not any(each.source for each in inputs)
        steps = {"harmonize": self.harmonize, "robustness": self.robustness} if shared else {}
        own = (candidate._asdict() if candidate else {}) | {"inputs": inputs[index]}
        return TableModel.model_validate({"harmonize": None, **steps, **own})

    def labels(self, candidate: Candidate) -> dict[str, str]:
        return {
            "inputs": list(self.search.inputs)[candidate.inputs],
            "select": label(*candidate.select),
            "resample": label(candidate.resample),
            "classifier": label(candidate.classifier),
        }

    @property
    def source(self) -> None:
        return None

    def parts(self) -> list[Part]:
        return [part for variant in self.variants() for part in variant.parts()]

    def input_columns(self) -> tuple[str, ...]:
        return tuple(name for inputs in self.search.inputs.values() for name in inputs.columns)

    def methods(self) -> list[Method]:
        """Every one that some candidate has after its preparation."""
        grid = self.search
        classifiers = (method for each in grid.classifier for method in each.methods())
        selectors = (method for chain in grid.select for method in chain)
        return [*selectors, *filter(None, grid.resample), *classifiers]

    def allowance(self) -> Allowance:
        """Of all candidates on one split."""
        grid, allowed = self.search, Counter[type[Task]]()
        for index in range(len(grid.inputs)):
            allowed += total_allowance(self.model_of(index).preparation())
            for chain, resample in product(grid.select, grid.resample):
                allowed += total_allowance([*chain, *filter(None, [resample])])
                allowed += total_allowance(grid.classifier)
        return allowed

    def describe_inputs(self) -> str:
        return "; or ".join(inputs.describe() for inputs in self.search.inputs.values())

    def steps(self) -> list[str]:
        grid = self.search
        stages = {
            "inputs": list(grid.inputs),
            "selectors": [label(*chain) for chain in grid.select],
            "resampling": list(map(label, grid.resample)),
            "classifiers": list(map(label, grid.classifier)),
        }
        listed = (
            f"{key}: {', '.join(names)}" for key, names in stages.items() if names != ["none"]
        )
        return [f"A nested search over {grid.size:,} candidates ({'; '.join(listed)})"]

    def describe(self) -> str:
        shared = filter(None, (self.robustness, self.harmonize))
        return "; ".join([super().describe(), *(method.describe() for method in shared)])

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        if isinstance(search := written["search"], dict):
            # Each may stand inside `search:` or beside it.
            for key in sorted(search.keys() & written.keys()):
                raise ValueError(f"`{key}` stands both inside `search:` and beside it; keep one")
            outer = {key: written.pop(key) for key in Grid.known_keys() if key in written}
            inner = {key: search[key] for key in ("harmonize", "robustness") if key in search}
            search = {key: value for key, value in (outer | search).items() if key not in inner}
            written = written | inner | {"search": search}
        written["robustness"] = switch(written.get("robustness"))
        with suppress(ValidationError):  # the field reports it, with its place
            written["search"] = grid = Grid.model_validate(search)
            if any(inputs.source for inputs in grid.inputs.values()):
                written.setdefault("harmonize", "combat")
        return super().expand(written)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *Grid.known_keys()]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.privacy:
            raise ValueError("a search cannot be made private; drop `privacy`")
        grid = self.search
        if any(inputs.scores for inputs in grid.inputs.values()):
            raise ValueError("a search cannot take `scores`; give them to a model of their own")
        for index, resample, classifier in product(
            range(len(grid.inputs)), grid.resample, grid.classifier
        ):
            self.model_of(index, Candidate(index, (), resample, classifier))
        return self
