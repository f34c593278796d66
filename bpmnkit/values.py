"""Variables in their stored form.

Small scalars are stored as they are. Anything else is packed into JSON text when it is set, which checks it and
takes a snapshot of it, so that nothing in an instance's state ever changes in place. Types that JSON lacks
become `{"$": [type, text]}`.
"""

import dataclasses
import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from hashlib import blake2b
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from msgspec import Struct, json

from bpmnkit.clock import MICROSECOND
from bpmnkit.errors import InvalidInput
from bpmnkit.limits import Limits

INLINE_BYTES = 1024  # above this a value gets a row of its own, so that steps which do not read it do not pay for it
_INT64 = 2**63


class Packed(Struct, array_like=True, dict=True):
    """A value as JSON `text` or, if it is large, as the `digest` of the row that holds the text."""

    text: str
    digest: str = ""

    @cached_property
    def body(self) -> str:
        """The text, where it is in memory: a large value has it from being packed until it is stored."""
        return self.text

    @cached_property
    def value(self) -> Any:
        return decode(self.body)


Stored = None | bool | int | float | str | Packed
_READY = frozenset({type(None), bool, Packed})


def pack(name: str, value: Any, limits: Limits) -> Stored:
    """The stored form of a variable. A value that is already packed stays as it is."""
    kind = type(value)
    if (
        (kind is int and -_INT64 <= value < _INT64)
        or (kind is str and len(value) <= INLINE_BYTES and value.isascii())
        or kind in _READY
        or (kind is float and math.isfinite(value))
    ):
        return value  # type: ignore[no-any-return]
    data = _encode(name, value, limits)
    if len(data) <= INLINE_BYTES:
        return value if kind is str else Packed(data.decode())
    packed = Packed("", blake2b(data, digest_size=16).hexdigest())
    packed.body = data.decode()
    return packed


def encode(name: str, value: Any, limits: Limits) -> str:
    """Any variable value as JSON text, for a column of its own."""
    return _encode(name, value, limits).decode()


def decode(text: str) -> Any:
    value = json.decode(text)
    return _untag(value) if '{"$":' in text else value


def same(one: object, other: object) -> bool:
    """Whether two stored values are equal, where `1`, `1.0` and `True` are not."""
    return type(one) is type(other) and one == other


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name or not name.isprintable():
        raise InvalidInput(f"a variable's name must be printable text, not {name!r}")


def _encode(name: str, value: Any, limits: Limits) -> bytes:
    try:
        data = json.encode(_tag(value, limits.variable_depth))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"variable {name!r} cannot be stored: {error}") from None
    if len(data) > limits.variable_bytes:
        raise InvalidInput(f"variable {name!r} has {len(data):,} bytes; the limit is {limits.variable_bytes:,}")
    return data


def _datetime_text(moment: datetime) -> str:
    zone = moment.tzinfo.key if isinstance(moment.tzinfo, ZoneInfo) else None
    return f"{moment.isoformat()} {zone}" if zone else moment.isoformat()


def _datetime(text: str) -> datetime:
    moment, _, zone = text.partition(" ")
    return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone)) if zone else datetime.fromisoformat(moment)


# A datetime is a date, so it comes first.
_TAGGED: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    datetime: (_datetime_text, _datetime),
    date: (date.isoformat, date.fromisoformat),
    timedelta: (lambda span: str(span // MICROSECOND), lambda text: MICROSECOND * int(text)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    float: (float.__repr__, float),
}
_READERS = {kind.__name__: read for kind, (_, read) in _TAGGED.items()}
_PLAIN = frozenset({type(None), bool, int, str})


def _tag(value: Any, room: int) -> Any:
    kind = type(value)
    if kind in _PLAIN or (kind is float and math.isfinite(value)):
        return value
    if room == 0:
        raise ValueError("it is nested too deeply, or contains itself")
    if isinstance(value, list | tuple):
        return [item if type(item) in _PLAIN else _tag(item, room - 1) for item in value]
    if kind is dict or isinstance(value, Mapping):
        return _tag_mapping(value, room - 1)
    for tagged, (write, _) in _TAGGED.items():
        if isinstance(value, tagged):
            return {"$": [tagged.__name__, write(value)]}
    return _tag(_as_data(value), room - 1)


def _tag_mapping(mapping: Mapping[Any, Any], room: int) -> Any:
    for key in mapping:
        if not isinstance(key, str):
            raise TypeError(f"the key {key!r} is not a string")
    tagged = {key: item if type(item) in _PLAIN else _tag(item, room) for key, item in mapping.items()}
    return {"$": ["dict", list(tagged.items())]} if "$" in tagged else tagged


def _as_data(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return "".join(value)
    if hasattr(type(value), "__pydantic_serializer__") and hasattr(value, "model_dump"):
        return value.model_dump()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(
        f"it holds a {type(value).__name__}; use JSON values, datetime, date, timedelta, Decimal, UUID, bytes, "
        "a pydantic model or a dataclass"
    )


def _untag(value: Any) -> Any:
    if type(value) is list:
        return [_untag(item) for item in value]
    if type(value) is not dict:
        return value
    if "$" not in value:
        return {key: _untag(item) for key, item in value.items()}
    kind, content = value["$"]
    return {key: _untag(item) for key, item in content} if kind == "dict" else _READERS[kind](content)
