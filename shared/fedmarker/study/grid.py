"""A study file's `search:`: the alternatives for each stage of a table model."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from math import prod
from typing import Any, Self, get_origin

from pydantic import Field, model_validator

from fedmarker.methods.catalog import CLASSIFIERS, RESAMPLERS, SELECTORS
from fedmarker.methods.logistic import Logistic
from fedmarker.methods.method import Method
from fedmarker.options import Options, name_in
from fedmarker.study.names import Name, check_distinct
from fedmarker.study.table_model import AnyClassifier, Inputs, Resampler, Selectors

MAX_CANDIDATES = 5000
_METHODS: dict[str, type[Method]] = {**SELECTORS, **RESAMPLERS, **CLASSIFIERS}


def label(*methods: Method | None) -> str:
    """Their names, with the options that are not defaults."""
    words = []
    for method in filter(None, methods):
        options = method.model_dump(mode="json", exclude_defaults=True)
        listed = ", ".join(f"{key}={value}" for key, value in options.items())
        words.append(name_in(_METHODS, method) + (f"({listed})" if listed else ""))
    return " + ".join(words) or "none"


def _spread(step: Any, table: Mapping[str, type[Options]]) -> Iterator[Any]:
    """A step whose option is a list of values stands for one step for each."""
    if not (isinstance(step, dict) and len(step) == 1 and step.keys() <= table.keys()):
        yield step
        return
    ((name, options),) = step.items()
    kind = table[name]
    if not isinstance(options, dict) and kind.shorthand and options is not None:
        options = {kind.shorthand: options}
    if not isinstance(options, dict):
        yield step
        return

    def values(key: str, written: Any) -> list[Any]:
        field = kind.model_fields.get(key)
        takes_list = field and get_origin(field.annotation) is tuple
        several = isinstance(written, list) and written
        return (
            written if several and (not takes_list or isinstance(written[0], list)) else [written]
        )

    for chosen in product(*(values(key, written) for key, written in options.items())):
        yield {name: dict(zip(options, chosen, strict=True))}


def _limited(alternatives: Iterator[Any]) -> list[Any]:
    if len(listed := list(islice(alternatives, MAX_CANDIDATES + 1))) > MAX_CANDIDATES:
        raise ValueError(f"a search has at most {MAX_CANDIDATES:,} candidates; list fewer options")
    return listed


def _listed(written: Any) -> list[Any]:
    return list(written) if isinstance(written, list | tuple) else [written]


def _chains(written: Any) -> Iterator[Any]:
    for chain in _listed(written):
        steps = [] if chain in ("none", None) else _listed(chain)
        yield from product(*(_limited(_spread(step, SELECTORS)) for step in steps))


class Grid(Options):
    inputs: dict[Name, Inputs] = Field(min_length=1, max_length=50)
    select: tuple[Selectors, ...] = ((),)
    resample: tuple[Resampler | None, ...] = (None,)
    classifier: tuple[AnyClassifier, ...] = (Logistic(),)
    tolerance: float = Field(0.005, ge=0, le=0.5)
    """Among candidates this close to the best AUC, the lowest RSD wins."""

    @property
    def size(self) -> int:
        return prod(map(len, (self.inputs, self.select, self.resample, self.classifier)))

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        inputs = written.get("inputs")
        if isinstance(inputs, list) or (isinstance(inputs, dict) and _is_one_input(inputs)):
            each = list(map(Inputs.model_validate, _listed(inputs)))
            names = [one.describe()[:100].strip() for one in each]
            if len(set(names)) < len(names):
                raise ValueError("two inputs read alike; name each, as in `inputs: {NAME: {...}}`")
            written["inputs"] = dict(zip(names, each, strict=True))
        if "select" in written:
            written["select"] = _limited(_chains(written["select"]))
        for key, table in (("resample", RESAMPLERS), ("classifier", CLASSIFIERS)):
            if key in written:
                steps = (None if step == "none" else step for step in _listed(written[key]))
                written[key] = _limited(one for step in steps for one in _spread(step, table))
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.size:
            raise ValueError("an empty list leaves no candidate; fill it, or drop its key")
        _limited(iter(range(self.size)))
        check_distinct("selector", [label(*chain) for chain in self.select])
        check_distinct("resampling", list(map(label, self.resample)))
        check_distinct("classifier", list(map(label, self.classifier)))
        return self


def _is_one_input(written: dict[str, Any]) -> bool:
    """As against a mapping from names to inputs, in which a name may be `radiomics` too."""
    keys = set(Inputs.known_keys())
    return written.keys() <= keys and not all(
        isinstance(value, dict) and value and value.keys() <= keys for value in written.values()
    )
