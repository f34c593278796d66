"""The methods and properties of plain data. They come from tables, so no Python attribute can be reached."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from bpmnkit.expressions.bounds import PATTERN_SECONDS
from bpmnkit.expressions.coercion import to_int, to_text
from bpmnkit.expressions.errors import ExpressionError, suggestion
from bpmnkit.expressions.methods import containers, dates, numbers, spin, text
from bpmnkit.expressions.methods.common import COMMON, Methods, compare, itself
from bpmnkit.expressions.values import Handle, data, describe

_OWN: dict[type, Methods] = {
    str: text.TEXT,
    list: containers.LIST,
    dict: containers.MAP,
    bool: {"booleanValue": itself, "compareTo": compare},
    timedelta: dates.DURATION,
    **dict.fromkeys((int, float, Decimal), numbers.NUMBER),
    **dict.fromkeys((datetime, date), dates.DATE),
    **{kind: {} for kind in (UUID, bytes)},
}
_METHODS = {kind: spin.NODE | COMMON | own for kind, own in _OWN.items()} | {type(None): spin.NODE}
_CHANGES: dict[type, Methods] = {
    list: containers.LIST_CHANGES | spin.ARRAY_CHANGES,
    dict: containers.MAP_CHANGES | spin.OBJECT_CHANGES,
}
_ACCESSOR = re.compile(r"(get|is|set)([A-Z]\w*)")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def snake_case(name: str) -> str:
    return _WORD_START.sub("_", name).lower()


def getters(name: str) -> tuple[str, str]:
    """The methods that stand for a property in Java."""
    capitalised = name[:1].upper() + name[1:]
    return f"get{capitalised}", f"is{capitalised}"


def read(base: Any, key: Any) -> Any:
    """`base.key` and `base[key]`."""
    if base is None or key is None:
        return None
    if type(base) is dict:
        return containers.lookup(base, key)
    if type(base) is list:
        return base[index] if 0 <= (index := _index(key)) < len(base) else None
    if isinstance(base, Handle):
        return base.read(to_text(key))
    return read_through_getter(_OWN.get(type(base), {}), base, to_text(key))


def read_or_null(base: Any, key: Any) -> Any:
    """The same in a template, where a path that leads nowhere is null."""
    if key == "length" and isinstance(base, str | list):
        return len(base)
    try:
        return read(base, key)
    except ExpressionError:
        if isinstance(base, Handle):
            raise
        return None


def _index(key: Any) -> int:
    if isinstance(key, str) and key.isidentifier():
        raise ExpressionError(f"a list has no property '{key}' (its length is size())")
    return to_int(key)


def read_through_getter(methods: Methods, base: Any, name: str) -> Any:
    for getter in getters(name):
        if getter in methods:
            return apply(methods[getter], base, getter, ())
    raise ExpressionError(f"{describe(base)} has no property '{name}'")


def call(base: Any, name: str, arguments: Sequence[Any]) -> Any:
    """`base.name(arguments)`, for a method that changes no data."""
    if isinstance(base, Handle):
        return base.call(name, arguments)
    methods = _METHODS.get(type(base), COMMON)
    if method := methods.get(name):
        return apply(method, base, name, arguments)
    if type(base) is dict and not arguments and (field := _field(base, name)):
        return base[field]
    if base is None:
        raise ExpressionError(f"cannot call {name}() on null")
    raise no_method(base, name, methods | _CHANGES.get(type(base), {}))


def may_change(name: str, argument_count: int) -> bool:
    if name == "prop":
        return argument_count == 2
    return name.startswith("set") or any(name in changes for changes in _CHANGES.values())


def changer(base: Any, name: str) -> Callable[..., Any] | None:
    """The method of this name that changes a list or a map."""
    if type(base) is dict and name.startswith("set") and (field := _field(base, name)):
        return lambda entries, value: entries.update({field: value})
    return _CHANGES.get(type(base), {}).get(name)


def _field(entries: dict[str, Any], accessor: str) -> str | None:
    """The key that `getTotal()` means: a map stands in for a Java bean or a Python model."""
    if not (match := _ACCESSOR.fullmatch(accessor)):
        return None
    spellings = (match[2][0].lower() + match[2][1:], snake_case(match[2]), match[2], accessor, snake_case(accessor))
    return next((key for key in spellings if key in entries), None)


def no_method(base: Any, name: str, methods: Methods) -> ExpressionError:
    return ExpressionError(f"{describe(base)} has no method {name}(){suggestion(name, methods)}")


def apply(method: Callable[..., Any], base: Any, name: str, arguments: Sequence[Any]) -> Any:
    try:
        return method(base, *map(data, arguments))
    except TimeoutError:
        raise ExpressionError(f"{name}() ran past the limit of {PATTERN_SECONDS:g} s") from None
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        given = ", ".join(map(describe, arguments)) or "no arguments"
        raise ExpressionError(f"{name}() on {describe(base)} does not work with {given}") from error


def is_known(name: str) -> bool:
    """Whether some kind of data has a method of this name."""
    return any(name in methods for methods in (*_METHODS.values(), *_CHANGES.values()))
