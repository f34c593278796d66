"""Sets of tasks, by type and attributes. One selector is both a test in Python and a condition in SQL."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from msgspec import Struct

from bpmnkit.checks import check_key
from bpmnkit.tasks.state import as_text


class Selector(Struct, frozen=True):
    """Make one with `having` or `of_type`, and combine them with `&`, `|` and `~`."""

    operator: Literal["all", "any", "not", "type", "attribute"]
    parts: tuple["Selector", ...] = ()
    name: str = ""
    values: frozenset[str] = frozenset()

    def __and__(self, other: "Selector") -> "Selector":
        return Selector("all", (self, other))

    def __or__(self, other: "Selector") -> "Selector":
        return Selector("any", (self, other))

    def __invert__(self) -> "Selector":
        return Selector("not", (self,))

    def __bool__(self) -> bool:
        raise TypeError("combine selectors with &, | and ~, not with `and`, `or` and `not`")

    def holds(self, type: str, attributes: Mapping[str, str]) -> bool:
        match self.operator:
            case "type":
                return type in self.values
            case "attribute":
                return attributes.get(self.name, "") in self.values
            case "not":
                return not self.parts[0].holds(type, attributes)
        if not self.parts:
            return self.operator == "all"
        return (all if self.operator == "all" else any)(part.holds(type, attributes) for part in self.parts)


EVERY_TASK = Selector("all")
NO_TASK = Selector("any")


def having(attributes: Mapping[str, Any] | None = None, /, **named: Any) -> Selector:
    """Tasks whose attributes have these values. A list offers a choice, and None stands for an absent attribute."""
    wanted = {**(attributes or {}), **named}
    return Selector("all", tuple(Selector("attribute", (), name, _texts(value)) for name, value in wanted.items()))


def of_type(*types: str) -> Selector:
    for type in types:
        check_key("a task's type", type, optional=False)
    return Selector("type", values=frozenset(types))


def _texts(value: object) -> frozenset[str]:
    return frozenset(map(as_text, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]))
