"""The one format for requests, replies and model files: a validated header beside a flat buffer.

A message is a pydantic model. Its arrays go into a safetensors buffer, and the rest, as JSON, into
one more array of that buffer. Reading one runs no code.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    GetPydanticSchema,
    PlainSerializer,
    PlainValidator,
    WrapSerializer,
    WrapValidator,
)
from pydantic_core import core_schema
from pydantic_core.core_schema import SerializationInfo, ValidationInfo

from fedmarker.errors import FedmarkerError

MAX_MESSAGE_BYTES = 2**30
MAX_HEADER_BYTES = 2**26
_HEADER = "header"


class MalformedError(FedmarkerError):
    """Bytes that are not the message they should be."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @cached_property
    def content_key(self) -> str:
        """Its digest."""
        return digest(self)

    def model_copy(self, **options: Any) -> Self:
        copy = super().model_copy(**options)
        vars(copy).pop("content_key", None)
        return copy


class Variant(Message):
    """A message that travels with its `kind`, so that a field can hold any member of a family.

    Kinds are written to model files and audit logs: once released, they never change.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls) and _VARIANTS.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"{cls} and {_VARIANTS[cls.kind]} both have the kind {cls.kind!r}.")


_VARIANTS: dict[str, type[Variant]] = {}


def one_of(family: type[Variant]) -> GetPydanticSchema:
    """Annotate a field that holds any subclass of `family`."""

    def load(value: Any, info: ValidationInfo) -> Variant:
        if isinstance(value, family):
            return value
        match value:
            case [str(kind), fields] if issubclass(_VARIANTS.get(kind, Variant), family):
                return _VARIANTS[kind].model_validate(fields, context=info.context)
        raise ValueError(f"unknown kind of {family.__name__}")

    def dump(value: Variant, info: SerializationInfo) -> Any:
        return [value.kind, value.model_dump(mode="json", context=info.context)]

    serializer = core_schema.plain_serializer_function_ser_schema(dump, info_arg=True)
    schema = core_schema.with_info_plain_validator_function(load, serialization=serializer)
    return GetPydanticSchema(lambda *_: schema)


@dataclass
class _Tables:
    """What a message refers to by name: by `id` while it is written, and by name while read."""

    arrays: dict[Any, Any] = field(default_factory=dict)
    shared: dict[int, Any] | None = None


def _load_array(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if isinstance(value, str) and info.context and value in info.context.arrays:
        return info.context.arrays[value]
    raise ValueError("not an array")


def _dump_array(value: NDArray[Any], info: SerializationInfo) -> Any:
    # Many tasks of a round share arrays; each travels once.
    assert isinstance(info.context, _Tables)
    seen = info.context.arrays
    return seen.setdefault(id(value), (str(len(seen)), value))[0]


def _load_shared(value: Any, load: Callable[[Any], Any], info: ValidationInfo) -> Any:
    match value:
        case int(name) if info.context:
            return info.context.shared[name]
        case [int(name), content] if info.context:
            return info.context.shared.setdefault(name, load(content))
    return load(value)


def _dump_shared(value: Any, dump: Callable[[Any], Any], info: SerializationInfo) -> Any:
    if not isinstance(info.context, _Tables) or (seen := info.context.shared) is None:
        return dump(value)
    if id(value) in seen:
        return seen[id(value)][0]
    seen[id(value)] = (name := len(seen), value)
    return [name, dump(value)]


T = TypeVar("T")
Array = Annotated[NDArray[Any], PlainValidator(_load_array), PlainSerializer(_dump_array)]
Shared = Annotated[T, WrapValidator(_load_shared), WrapSerializer(_dump_shared)]
"""An object that many tasks of a round hold travels once, and is read once."""

M = TypeVar("M", bound=BaseModel)


def encode(message: Message, *, share: bool = False) -> bytes:
    tables = _Tables(shared={} if share else None)
    header = message.model_dump_json(context=tables).encode()
    arrays = {name: np.asarray(array, order="C") for name, array in tables.arrays.values()}
    return safetensors.numpy.save({_HEADER: np.frombuffer(header, np.uint8), **arrays})


def decode(content: bytes, schema: type[M], *, own: bool = False) -> M:
    """`own` lifts the size limit, for a file that this process's side wrote."""
    try:
        if len(content) > MAX_MESSAGE_BYTES and not own:
            raise ValueError("it is over the limit of 1 GiB")
        arrays = safetensors.numpy.load(content)
        header = arrays.pop(_HEADER)
        if header.nbytes > MAX_HEADER_BYTES:
            raise ValueError("its header is over the limit of 64 MiB")
        return schema.model_validate_json(header.tobytes(), context=_Tables(arrays, {}))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MalformedError(f"Not a valid {schema.__name__}: {error}") from error


def digest(message: Message) -> str:
    return hashlib.sha256(encode(message)).hexdigest()
