"""Checks of what callers pass, so that both databases accept and refuse the same."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import TypeVar

from bpmnkit.errors import InvalidInput

T = TypeVar("T")

KEY_CHARACTERS = 500  # at four bytes each, this still fits PostgreSQL's index entries


def check_key(what: str, value: object, *, optional: bool = True) -> None:
    """For text that is looked up or indexed, such as a business key, a name or an id."""
    if value is None and optional:
        return
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be text, not {type(value).__name__}")
    if len(value) > KEY_CHARACTERS:
        raise InvalidInput(f"{what} has {len(value):,} characters; the limit is {KEY_CHARACTERS}")
    if not value.isprintable() and storable(value) != value:
        raise InvalidInput(f"{what} holds a character that cannot be stored: {value!r}")


def check_count(what: str, value: object, minimum: int = 0, maximum: int = 2**31 - 1) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not minimum <= value <= maximum:
        raise InvalidInput(f"{what} must be a whole number from {minimum:,} to {maximum:,}, not {value!r}")


def check_type(what: str, value: object, *types: type) -> None:
    if not isinstance(value, types):
        wanted = " or ".join(kind.__name__ for kind in types if kind is not type(None))
        given = f"the class {value.__name__} itself" if isinstance(value, type) else type(value).__name__
        raise InvalidInput(f"{what} must be of type {wanted}, not {given}")


def listed(what: str, items: Iterable[T]) -> list[T]:
    """Text and mappings can be iterated too, but whoever passes one means a single item."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InvalidInput(f"{what} must be a list, not {type(items).__name__}")
    return list(items)


def span_micros(what: str, value: object) -> int:
    if not isinstance(value, timedelta) or not timedelta(0) <= value <= timedelta(days=365_000):
        raise InvalidInput(f"{what} must be a timedelta from zero to a thousand years, not {value!r}")
    return value // timedelta(microseconds=1)


def storable(text: str) -> str:
    """Free text, with the characters that a database refuses spelled out."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()
