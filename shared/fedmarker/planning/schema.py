"""The study file's JSON Schema, for editors. It checks form; only `Plan` checks sense."""

import ast
import inspect
import json
import sys
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import CoreRef, GenerateJsonSchema

from fedmarker.options import Options
from fedmarker.planning.short_forms import NULL, SWITCH, Json, any_of, as_written, list_of
from fedmarker.study.plan import Plan

_NUMBER = r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@cache
def study_schema() -> bytes:
    schema = Plan.model_json_schema(schema_generator=Written)
    heading = {"$schema": Written.schema_dialect, "title": "A fedmarker study"}
    return (json.dumps(heading | schema, indent=1, sort_keys=True) + "\n").encode()


class Written(GenerateJsonSchema):
    """Scalars are read as text, so a name may look like a number, and a number be quoted."""

    def of(self, kind: type[Options]) -> Json:
        return self.generate_inner(kind.__pydantic_core_schema__)

    def step(self, table: Mapping[str, type[Options]], *, lists: bool = False) -> Json:
        """A name, or a name with options. With `lists`, each option may be a list of values."""
        own = {name: self._spread(kind) if lists else self.of(kind) for name, kind in table.items()}
        with_options = {
            "type": "object",
            "properties": {name: any_of(options, NULL) for name, options in own.items()},
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        }
        ref = f"{next(iter(table))}-or-its-like" + "-in-a-search" * lists
        name, pointer = self.get_cache_defs_ref_schema(CoreRef(ref))
        self.definitions[name] = any_of({"enum": list(table)}, with_options)
        return pointer

    def fields_of(self, kind: type[Options]) -> Json:
        """Its mapping form."""
        whole = self.resolve_ref_schema(self.of(kind))
        mapping: Json = whole.get("anyOf", [whole])[0]
        return mapping

    def _spread(self, kind: type[Options]) -> Json:
        mapping = self.fields_of(kind)
        keys = {key: any_of(own, list_of(own)) for key, own in mapping["properties"].items()}
        spread = mapping | {"properties": keys}
        return any_of(spread, keys[kind.shorthand]) if kind.shorthand else spread

    def model_schema(self, schema: Any) -> Json:
        kind, mapping = schema["cls"], super().model_schema(schema)
        mapping.pop("title", None)
        for name, field in kind.model_fields.items():
            if text := _docstrings(kind).get(name):
                mapping["properties"][field.alias or name]["description"] = text
        return as_written(kind, mapping, self)

    def function_plain_schema(self, schema: Any) -> Json:
        if table := schema.get("metadata", {}).get("named"):
            return self.step(table)
        return {"type": ["string", "boolean", "null"]}

    def default_schema(self, schema: Any) -> Json:
        """Other defaults depend on other keys, or are not written as they are held."""
        plain = isinstance(schema.get("default"), str | int | float)
        return super().default_schema(schema) if plain else self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> Json:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> Json:
        return super().int_schema(schema) | {"type": ["integer", "string"], "pattern": _NUMBER}

    def float_schema(self, schema: Any) -> Json:
        return super().float_schema(schema) | {"type": ["number", "string"], "pattern": _NUMBER}

    def bool_schema(self, schema: Any) -> Json:
        return dict(SWITCH)

    def dict_schema(self, schema: Any) -> Json:
        return {k: v for k, v in super().dict_schema(schema).items() if k != "propertyNames"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def _docstrings(kind: type[BaseModel]) -> dict[str, str]:
    """By field. Pydantic can gather them too, but then every import would parse the source."""
    found: dict[str, str] = {}
    for base in kind.__bases__:
        if issubclass(base, Options):
            found = _docstrings(base) | found
    for pair in pairwise(_classes(kind.__module__)[kind.__name__].body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


@cache
def _classes(module: str) -> dict[str, ast.ClassDef]:
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    return {each.name: each for each in statements if isinstance(each, ast.ClassDef)}
