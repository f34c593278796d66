"""JUEL's operators. Each converts both sides to the widest type that either has."""

import math
import operator
from collections.abc import Callable
from datetime import UTC, date, timedelta
from decimal import Decimal
from typing import Any

from bpmnkit.expressions.bounds import EXACT, QUOTIENT, bounded
from bpmnkit.expressions.coercion import to_bool, to_decimal, to_float, to_int, to_moment, to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.values import describe

Operator = Callable[[Any, Any], Any]

_NUMERIC: tuple[tuple[type, Callable[[Any], Any]], ...] = ((Decimal, to_decimal), (float, to_float), (int, to_int))
_FOR_ORDER = (*_NUMERIC, (str, to_text))
_FOR_EQUALITY = (*_NUMERIC, (bool, to_bool), (str, to_text))
_DIRECT = frozenset({int, float, str, bool})


def _widened(left: Any, right: Any, conversions: tuple[tuple[type, Callable[[Any], Any]], ...]) -> tuple[Any, Any]:
    if isinstance(left, date) or isinstance(right, date):
        return _instants(left, right)
    for kind, convert in conversions:
        if type(left) is kind or type(right) is kind:
            return convert(left), convert(right)
    return left, right


def _instants(left: Any, right: Any) -> tuple[Any, Any]:
    """A side with no time zone is read in the other side's."""
    zone = getattr(left, "tzinfo", None) or getattr(right, "tzinfo", None) or UTC
    return to_moment(left, zone).astimezone(UTC), to_moment(right, zone).astimezone(UTC)


def equal(left: Any, right: Any) -> Any:
    if type(left) is type(right) and type(left) in _DIRECT:
        return left == right
    if left is None or right is None:
        return left is right
    if "" in (left, right) and (isinstance(left, date) or isinstance(right, date)):
        return False
    return operator.eq(*_widened(left, right, _FOR_EQUALITY))


def _ordering(compare: Operator) -> Operator:
    def apply(left: Any, right: Any) -> Any:
        if type(left) is type(right) and type(left) in _DIRECT:
            return compare(left, right)
        if left is None or right is None:
            return left is right and compare(0, 0)
        pair = _widened(left, right, _FOR_ORDER)
        if type(pair[0]) is not type(pair[1]) or isinstance(pair[0], list | dict):
            raise ExpressionError(f"cannot compare {describe(left)} with {describe(right)}")
        return compare(*pair)

    return apply


def _is_fraction(value: Any) -> bool:
    return type(value) is float or (type(value) is str and ("." in value or "e" in value or "E" in value))


def _numbers(left: Any, right: Any) -> tuple[Any, Any]:
    if type(left) is Decimal or type(right) is Decimal:
        return to_decimal(left), to_decimal(right)
    if _is_fraction(left) or _is_fraction(right):
        return to_float(left), to_float(right)
    return to_int(left), to_int(right)


def _arithmetic(compute: Operator, on_decimals: Operator) -> Operator:
    def apply(left: Any, right: Any) -> Any:
        if type(left) is int and type(right) is int:
            return bounded(compute(left, right))
        left, right = _numbers(left, right)
        result = (on_decimals if type(left) is Decimal else compute)(left, right)
        return bounded(result) if type(result) is int else result

    return apply


def _shifting(compute: Operator, on_decimals: Operator) -> Operator:
    """Beyond JUEL, a duration can be added to or taken from a date or another duration."""
    on_numbers = _arithmetic(compute, on_decimals)

    def apply(left: Any, right: Any) -> Any:
        if type(right) is timedelta and isinstance(left, date | timedelta):
            return compute(left, right)
        return on_numbers(left, right)

    return apply


def _divide(left: Any, right: Any) -> Any:
    if left is None and right is None:
        return 0
    if type(left) is Decimal or type(right) is Decimal:
        return QUOTIENT.divide(to_decimal(left), to_decimal(right))
    dividend, divisor = to_float(left), to_float(right)
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def _remainder(left: Any, right: Any) -> Any:
    """The result has the sign of the left side, as in Java."""
    if left is None and right is None:
        return 0
    dividend, divisor = _numbers(left, right)
    if type(dividend) is float:
        return math.fmod(dividend, divisor) if divisor and math.isfinite(dividend) else math.nan
    if type(dividend) is Decimal:
        return EXACT.remainder(dividend, divisor)
    return abs(dividend) % abs(divisor) * (-1 if dividend < 0 else 1)


def _negate(value: Any) -> Any:
    return EXACT.minus(value) if type(value) is Decimal else -_numbers(value, 0)[0]


def _explained(apply: Operator) -> Operator:
    def explained(left: Any, right: Any) -> Any:
        try:
            return apply(left, right)
        except (ArithmeticError, TypeError) as error:
            cause = "division by zero" if isinstance(error, ZeroDivisionError) else "out of range"
            raise ExpressionError(f"no result for {describe(left)} and {describe(right)}: {cause}") from None

    return explained


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


_BINARY: dict[str, Operator] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _ordering(operator.lt),
    ">": _ordering(operator.gt),
    "<=": _ordering(operator.le),
    ">=": _ordering(operator.ge),
    "+": _shifting(operator.add, EXACT.add),
    "-": _shifting(operator.sub, EXACT.subtract),
    "*": _arithmetic(operator.mul, EXACT.multiply),
    "/": _divide,
    "%": _remainder,
}
BINARY = {symbol: _explained(apply) for symbol, apply in _BINARY.items()}
UNARY: dict[str, Callable[[Any], Any]] = {
    "!": lambda value: not to_bool(value),
    "-": _negate,
    "empty": is_empty,
}
