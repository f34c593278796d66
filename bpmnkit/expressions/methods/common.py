"""What every value answers, and the Java notions that the method tables share."""

from collections.abc import Callable
from typing import Any

from bpmnkit.expressions.coercion import to_int, to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.operators import BINARY

Methods = dict[str, Callable[..., Any]]


def same(left: Any, right: Any) -> bool:
    """Java's `equals`, which converts nothing: Python alone takes true for 1."""
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def compare(left: Any, right: Any) -> int:
    return int(BINARY[">"](left, right) - BINARY["<"](left, right))


def position(index: Any, last: int) -> int:
    """An index that must lie within a text or a list. Python would count a negative one from the end."""
    if not 0 <= (number := to_int(index)) <= last:
        raise ExpressionError(f"index {number} is out of range")
    return number


def section(whole: Any, start: Any, end: Any = None) -> Any:
    stop = len(whole) if end is None else position(end, len(whole))
    return whole[position(start, stop) : stop]


def itself(value: Any) -> Any:
    return value


COMMON: Methods = {"equals": same, "toString": to_text}
