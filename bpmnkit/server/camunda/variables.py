"""Variables in Camunda's form: `{"type": "Integer", "value": 5, "valueInfo": {}}`."""

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field, TypeAdapter, ValidationError

from bpmnkit import InvalidInput
from bpmnkit.server.camunda.forms import Parameters, date_text
from bpmnkit.server.routing import to_json

_JSON = "application/json"
_FILE = {"filename", "mimetype", "encoding", "content"}  # a file is stored as a mapping of just these
_JAVA_TYPES = {dict: "java.util.LinkedHashMap", list: "java.util.ArrayList", Decimal: "java.math.BigDecimal"}


class Typed(Parameters):
    value: Any = None
    type: str | None = None
    value_info: dict[str, Any] = Field(default_factory=dict)


def _checked(kind: Any) -> Callable[[Typed], Any]:
    check = TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True)).validate_python
    return lambda typed: check(typed.value)


def _bytes(typed: Typed) -> bytes:
    return b64decode("".join(str(typed.value).split()), validate=True)


def _file(typed: Typed) -> dict[str, Any]:
    info = {name.lower(): value for name, value in typed.value_info.items()}  # clients write mimeType too
    return {name: info.get(name) for name in ("filename", "mimetype", "encoding")} | {"content": _bytes(typed)}


def _json(typed: Typed) -> Any:
    return json.loads(typed.value) if isinstance(typed.value, str) else typed.value


def _object(typed: Typed) -> Any:
    if typed.value_info.get("serializationDataFormat", _JSON) != _JSON:
        raise ValueError(f"an Object must be serialized as {_JSON}")
    return _decimal(typed) if typed.value_info.get("objectTypeName") == _JAVA_TYPES[Decimal] else _json(typed)


_decimal = _checked(Decimal)
_READERS: dict[str, Callable[[Typed], Any]] = {
    **dict.fromkeys(("string", "xml"), _checked(str)),
    **dict.fromkeys(("short", "integer", "long"), _checked(int)),
    "double": _checked(float),
    "boolean": _checked(bool),
    "date": _checked(AwareDatetime),
    "null": _checked(None),
    "bytes": _bytes,
    "file": _file,
    "json": _json,
    "object": _object,
}


def _read(typed: Typed) -> Any:
    if typed.value_info.get("transient"):
        raise ValueError("transient variables are not supported; this one would be stored")
    if typed.type and typed.type.lower() not in _READERS:
        raise ValueError(f"the type must be one of {', '.join(map(str.title, _READERS))}")
    try:
        return _READERS[typed.type.lower()](typed) if typed.type and typed.value is not None else typed.value
    except ValidationError as error:
        raise ValueError(f"this is no {typed.type}: {error.errors()[0]['msg']}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


Variables = dict[str, Annotated[Typed, AfterValidator(_read)]]
"""Validation leaves the plain values."""


def typed_values(variables: Mapping[str, Any], deserialized: bool) -> dict[str, dict[str, Any]]:
    return {name: typed_value(value, deserialized) for name, value in variables.items()}


def typed_value(value: Any, deserialized: bool) -> dict[str, Any]:
    """A list or a mapping is an Object if it is wanted `deserialized`, and otherwise Json text."""
    match value:
        case None:
            return _typed("Null", None)
        case bool():
            return _typed("Boolean", value)
        case str():
            return _typed("String", value)
        case int():
            return _typed("Integer" if -(2**31) <= value < 2**31 else "Long", value)
        case float():
            return _typed("Double", value if math.isfinite(value) else json.dumps(value))
        case datetime(tzinfo=zone) if zone:
            return _typed("Date", date_text(value))
        case bytes():
            return _typed("Bytes", b64encode(value).decode())
        case dict() if _is_file(value):
            return _typed(
                "File", None, filename=value["filename"], mimeType=value["mimetype"], encoding=value["encoding"]
            )
        case dict() | list() if not deserialized:
            return _typed("Json", to_json(value).decode())
        case dict() | list() | Decimal():
            return _typed("Object", value, objectTypeName=_JAVA_TYPES[type(value)], serializationDataFormat=_JSON)
    return _typed("String", msgspec.to_builtins(value))


def _typed(type: str, value: object, **info: object) -> dict[str, Any]:
    return {"type": type, "value": value, "valueInfo": info}


def _is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == _FILE and isinstance(value["content"], bytes)


def file_of(name: str, value: Any) -> tuple[str, bytes]:
    if _is_file(value):
        return str(value["filename"] or name), value["content"]
    if not isinstance(value, bytes):
        raise InvalidInput(f"variable {name!r} is neither a file nor bytes")
    return name, value
