"""The methods of Java's numbers and of BigDecimal."""

from decimal import Decimal
from typing import Any

from bpmnkit.expressions.bounds import EXACT, QUOTIENT
from bpmnkit.expressions.coercion import to_decimal, to_float, to_int, to_text
from bpmnkit.expressions.methods.common import Methods, compare
from bpmnkit.expressions.operators import BINARY, UNARY

# In the order of BigDecimal's ROUND_ constants.
_ROUNDINGS = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN")


def _rounded(number: Any, scale: Any, mode: Any = "HALF_UP") -> Decimal:
    name = _ROUNDINGS[mode] if isinstance(mode, int) else to_text(mode)
    return to_decimal(number).quantize(Decimal(1).scaleb(-to_int(scale)), f"ROUND_{name}", EXACT)


def _divide(number: Any, divisor: Any, *rounding: Any) -> Decimal:
    quotient = (EXACT if rounding else QUOTIENT).divide(to_decimal(number), to_decimal(divisor))
    if len(rounding) == 1:
        return _rounded(quotient, _scale(number), *rounding)
    return _rounded(quotient, *rounding) if rounding else quotient


def _scale(number: Any) -> int:
    return -int(to_decimal(number).as_tuple().exponent)


NUMBER: Methods = {
    **dict.fromkeys(("intValue", "longValue", "shortValue", "toBigInteger"), to_int),
    **dict.fromkeys(("doubleValue", "floatValue"), to_float),
    "compareTo": compare,
    "isNaN": lambda number: to_decimal(number).is_nan(),
    "isInfinite": lambda number: to_decimal(number).is_infinite(),
    "add": BINARY["+"],
    "subtract": BINARY["-"],
    "multiply": BINARY["*"],
    "remainder": BINARY["%"],
    "divide": _divide,
    "negate": UNARY["-"],
    "abs": lambda number: number.copy_abs() if type(number) is Decimal else abs(number),
    "signum": lambda number: compare(number, 0),
    "min": lambda number, other: other if compare(number, other) > 0 else number,
    "max": lambda number, other: other if compare(number, other) < 0 else number,
    "scale": _scale,
    "setScale": _rounded,
    "stripTrailingZeros": lambda number: to_decimal(number).normalize(EXACT),
    "toPlainString": lambda number: f"{to_decimal(number):f}",
}
