"""The line between plain data, which expressions handle freely, and everything else."""

import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError, shorten

_KINDS: dict[type, str] = {
    bool: "a boolean",
    int: "a number",
    float: "a number",
    Decimal: "a number",
    str: "text",
    type(None): "null",
    datetime: "a date",
    date: "a date",
    timedelta: "a duration",
    UUID: "a UUID",
    bytes: "bytes",
    list: "a list",
    dict: "a map",
}
SCALARS = frozenset(_KINDS) - {list, dict}
_SUBCLASSED: tuple[type, ...] = (str, int, float, bytes)


class Handle:
    """Something that an expression can hold but that is not data. It offers only what its subclass lists."""

    __slots__ = ()

    def describe(self) -> str:
        return f"the {type(self).__name__.lower()}"

    def argument(self) -> Any:
        """What the application's code receives in its place."""
        raise ExpressionError(f"{self.describe()} cannot be passed to the application")

    def read(self, name: str) -> Any:
        raise ExpressionError(f"cannot read '{name}' of {self.describe()}")

    def call(self, name: str, arguments: Sequence[Any]) -> Any:
        raise ExpressionError(f"cannot call {name}() on {self.describe()}")


class Foreign(Handle):
    """An object that the application's code returned. It can only be handed back."""

    def __init__(self, value: Any, cause: str) -> None:
        self._value, self._cause = value, cause

    def describe(self) -> str:
        return self._cause

    def argument(self) -> Any:
        return self._value


def data(value: Any) -> Any:
    """The value itself, provided that it may be stored."""
    if isinstance(value, Handle):
        raise ExpressionError(f"{value.describe()} cannot be used as a value")
    return value


def _simplified(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    if kind := next((kind for kind in _SUBCLASSED if isinstance(value, kind)), None):
        return kind(value)
    return {name: getattr(value, name) for name in _field_names(value) if not name.startswith("_")}


def admit(value: Any, depth: int, simplify: Callable[[Any], Any] = _simplified) -> Any:
    """What an expression sees of a value from outside."""
    try:
        return plain(value, depth, simplify)
    except ExpressionError as error:
        return Foreign(value, error.cause)


def plain(value: Any, depth: int, simplify: Callable[[Any], Any] = _simplified) -> Any:
    """A copy that holds nothing but data. `simplify` takes any other object one step closer to that."""
    if type(value) in SCALARS:
        return value
    if depth < 0:
        raise ExpressionError("a value that is nested too deeply")
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth - 1, simplify) for item in value]
    if isinstance(value, Mapping):
        return {_key(key): plain(item, depth - 1, simplify) for key, item in value.items()}
    return plain(simplify(value), depth - 1, simplify)


def _key(key: Any) -> Any:
    return key if type(key) in SCALARS else _simplified(key) if isinstance(key, Enum | str) else _refuse(key)


def _field_names(value: Any) -> Sequence[str]:
    # Nothing is a pydantic model until pydantic has been imported.
    if (pydantic := sys.modules.get("pydantic")) and isinstance(value, pydantic.BaseModel):
        return [name for name, _ in value]
    if dataclasses.is_dataclass(type(value)):
        return [field.name for field in dataclasses.fields(value)]
    return value.__struct_fields__ if isinstance(value, Struct) else _refuse(value)


def _refuse(value: Any) -> Sequence[str]:
    raise ExpressionError(f"a Python {type(value).__name__} (which is neither data nor exposed)")


def describe(value: Any) -> str:
    """A value as an error message names it."""
    if isinstance(value, Handle):
        return value.describe()
    if isinstance(value, str):
        return f"the text '{shorten(value)}'"
    if isinstance(value, int | float | Decimal):
        return str(value).lower() if isinstance(value, bool) else f"the number {value}"
    return _KINDS.get(type(value), type(value).__name__)
