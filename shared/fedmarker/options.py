"""Settings that people write in YAML: strict about names, and plain about what is wrong."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    model_validator,
)
from pydantic_core import core_schema

from fedmarker.errors import FedmarkerError

MAX_SETTINGS_BYTES = 2**20
SETTINGS_FOLDER: ContextVar[Path | None] = ContextVar("settings_folder", default=None)
"""The folder of the user's file while it is being read. None for what a message or model holds."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    spellings = {option.lower(): option for option in known}
    nearest = [spellings[match] for match in get_close_matches(str(name).lower(), spellings, n=1)]
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
    return f"unknown {what} {name!r}. {hint}"


def optional(default: Any = None, **constraints: Any) -> Any:
    """A field that is not written out while it has its default.

    Approvals, caches and kept ComBat parameters are found by hashes of what is written out, so a
    field that joins a released class must be of this kind.
    """
    return Field(default, exclude_if=lambda value: value == default, **constraints)


def switch(value: Any) -> Any:
    """`true` stands for the defaults, and `false` for none."""
    word = str(value).lower()
    return (
        {} if word in ("true", "yes", "on") else None if word in ("false", "no", "off") else value
    )


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    shorthand: ClassVar[str | None] = None
    """The option that a bare value sets: `{mrmr: 55}` is `{mrmr: {features: 55}}`."""

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def from_scalar(cls, value: Any) -> Any:
        return {cls.shorthand: value} if cls.shorthand else value

    @classmethod
    def expand(cls, written: dict[str, Any]) -> dict[str, Any]:
        """Turn short forms, and defaults that depend on other keys, into fields."""
        return written

    @model_validator(mode="before")
    @classmethod
    def _read(cls, value: Any) -> Any:
        if not isinstance(value, dict | cls):
            value = cls.from_scalar(value)
        if not isinstance(value, dict):
            return value
        known = cls.known_keys()
        for key in value:
            if key not in known:
                raise ValueError(unknown("key", key, known))
        return cls.expand(dict(value))


def name_in(table: Mapping[str, type[Options]], value: Options) -> str:
    return next(name for name, kind in table.items() if type(value) is kind)


def named(what: str, table: Mapping[str, type[Options]]) -> GetPydanticSchema:
    """Annotate a field that is written as a name from `table`, or as a name with options."""

    def load(value: Any) -> object:
        if isinstance(value, tuple(table.values())):
            return value
        entry = {value: None} if isinstance(value, str) else value
        if not isinstance(entry, dict) or len(entry) != 1:
            raise ValueError(f"write one {what} as a name, or as {{name: options}}")
        ((name, options),) = entry.items()
        if name not in table:
            raise ValueError(unknown(what, name, table))
        return table[name].model_validate({} if options is None else options)

    def dump(value: Options) -> Any:
        return {name_in(table, value): value.model_dump(mode="json")}

    serializer = core_schema.plain_serializer_function_ser_schema(dump)
    schema = core_schema.no_info_plain_validator_function(
        load, serialization=serializer, metadata={"named": table}
    )
    return GetPydanticSchema(lambda *_: schema)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read, so a site `001` or `no` keeps its name."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
        for first, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value!r} stands twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


S = TypeVar("S", bound=Options)


def read_options(path: Path, schema: type[S], *, only_known: bool = False) -> S:
    """With `only_known`, top-level keys not in this one are passed over."""
    content = read_yaml(path)
    if only_known and isinstance(content or {}, dict):
        content = {
            key: value for key, value in (content or {}).items() if key in schema.known_keys()
        }
    token = SETTINGS_FOLDER.set(path.parent)
    try:
        return checked(content, schema, str(path))
    finally:
        SETTINGS_FOLDER.reset(token)


def read_yaml(path: Path) -> Any:
    """Its scalars are text, or None."""
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise FedmarkerError(f"{path} is over the limit of 1 MiB. Name columns with wildcards.")
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise FedmarkerError(
            f"{path} is not valid YAML in UTF-8: {error}\n"
            "Indent with ordinary spaces, not tabs, and put one after each colon."
        ) from error


def checked(content: Any, schema: type[S], source: str) -> S:
    if not isinstance(content, dict):
        raise FedmarkerError(f"{source} must hold `key: value` lines, as the manual shows.")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise FedmarkerError("\n  ".join([f"{source} needs fixing:", *_problems(error)])) from error


def _problems(error: ValidationError) -> list[str]:
    lines = []
    problems = error.errors()
    for problem in problems:
        inside = (p["loc"][: len(problem["loc"])] for p in problems if p is not problem)
        if problem["type"] == "too_short" and problem["loc"] in inside:
            continue  # it is short only of its bad entries
        place = ".".join(map(str, problem["loc"]))
        text = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "tuple_type":
            text = "write a list, as in [a, b]"
        elif problem["type"] == "missing":
            text = "this key is required"
        elif problem["type"] != "value_error" and isinstance(problem["input"], str):
            text += f", not {problem['input']!r}"
        lines.append(f"{place}: {text}" if place else text)
    return lines
