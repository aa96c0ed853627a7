"""What a study file may hold besides a class's fields: `expand` and `from_scalar`, as schema."""

from typing import TYPE_CHECKING, Any

from fedmarker.features.radiomic import Radiomics
from fedmarker.features.report_terms import Report
from fedmarker.methods.catalog import CLASSIFIERS, RESAMPLERS, SELECTORS
from fedmarker.methods.mlp import Mlp
from fedmarker.networks.settings import TrainingSettings
from fedmarker.options import Options
from fedmarker.study.evaluation_settings import Evaluation
from fedmarker.study.grid import Grid
from fedmarker.study.model import Model
from fedmarker.study.network_model import NetworkModel
from fedmarker.study.outcome import Outcome
from fedmarker.study.plan import Plan
from fedmarker.study.saved_files import FileEntry
from fedmarker.study.search_model import SearchModel
from fedmarker.study.table_model import Inputs, TableModel
from fedmarker.study.validation import WORDS, Validation

if TYPE_CHECKING:
    from fedmarker.planning.schema import Written

Json = dict[str, Any]

NULL: Json = {"type": "null"}
_NONE: Json = {"const": "none"}
_TEXT: Json = {"type": ["string", "number"]}
SWITCH: Json = {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]}


def any_of(*forms: Json) -> Json:
    return {"anyOf": list(forms)}


def list_of(form: Json) -> Json:
    return {"type": "array", "items": form}


def _by_name(form: Json) -> Json:
    return {"type": "object", "additionalProperties": form}


def _one_or_list(form: Json) -> Json:
    return any_of(form, list_of(form))


def as_written(kind: type[Options], mapping: Json, schemas: "Written") -> Json:
    """`mapping` describes the fields. It stays the first of the forms."""
    if kind is Model:
        kinds: list[type[Options]] = [TableModel, NetworkModel, SearchModel, FileEntry]
        return any_of(*map(schemas.of, kinds))
    keys = mapping["properties"]
    for key, forms in _other_values(kind, keys, schemas).items():
        own = keys.get(key, {})
        told = {word: own.pop(word) for word in ("description", "default") if word in own}
        keys[key] = any_of(*filter(None, [own]), *forms) | told
    if kind is Plan:
        mapping["required"] = ["name", "sites"]
        mapping["oneOf"] = [{"required": [key]} for key in ("outcome", "outcomes")]
        mapping["if"], mapping["else"] = {"required": ["search"]}, {"required": ["models"]}
    if kind is Grid:
        del mapping["required"]  # `inputs` may stand beside `search:`
    scalars = [keys[kind.shorthand]] if kind.shorthand else []
    if kind is Validation:
        scalars.append({"enum": list(WORDS)})
    if kind is Radiomics:
        scalars.append({"type": "string", "pattern": r"\.[yY][aA]?[mM][lL]$"})
    return any_of(mapping, *scalars) if scalars else mapping


def _other_values(kind: type[Options], keys: Json, schemas: "Written") -> dict[str, list[Json]]:
    """By key, which need not be a field."""
    if kind is Plan:
        outcome = schemas.of(Outcome)
        return {"outcome": [outcome], "outcomes": [_by_name(outcome)], "search": [schemas.of(Grid)]}
    if kind is TableModel:
        selector = schemas.step(SELECTORS)
        shared = {"harmonize": [_NONE], "robustness": [SWITCH]}
        return shared | {"resample": [_NONE], "select": [selector, NULL]}
    if kind is NetworkModel:
        return {"harmonize": [_NONE], "select": [schemas.step(SELECTORS), NULL]}
    if kind is SearchModel:
        return {key: [form] for key, form in schemas.fields_of(Grid)["properties"].items()}
    if kind is Grid:
        return _alternatives(keys, schemas)
    if kind is TrainingSettings:
        return {"gradient_penalty": [SWITCH], "early_stopping": [SWITCH]}
    if kind is Evaluation:
        return {"subgroups": [list_of(any_of(_TEXT, dict(keys["subgroups"])))]}
    if kind is Report:
        return {"terms": [list_of(_TEXT), _by_name(any_of(_one_or_list(_TEXT), NULL))]}
    if issubclass(kind, Mlp):
        return {"hidden_layer_sizes": [keys["hidden_layer_sizes"]["items"]]}
    return {"parameters": [{"type": "object"}]} if kind is Radiomics else {}


def _alternatives(keys: Json, schemas: "Written") -> dict[str, list[Json]]:
    """A search's stages. These forms take in those of the fields."""
    for key in ("select", "resample", "classifier"):
        keys[key] = {}
    selector, resampler, classifier = (
        schemas.step(table, lists=True) for table in (SELECTORS, RESAMPLERS, CLASSIFIERS)
    )
    chain = any_of(_one_or_list(selector), _NONE, NULL)
    shared = schemas.fields_of(TableModel)["properties"]
    return {
        "inputs": [_one_or_list(schemas.of(Inputs))],
        "select": [_one_or_list(chain)],
        "resample": [_one_or_list(any_of(resampler, _NONE, NULL))],
        "classifier": [_one_or_list(classifier)],
        **{key: [shared[key]] for key in ("harmonize", "robustness")},
    }
