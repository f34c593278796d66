"""Refusing an argument of the wrong type at once, and not in some later step that would use it."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from bpmnkit.errors import InvalidInput

T = TypeVar("T")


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
