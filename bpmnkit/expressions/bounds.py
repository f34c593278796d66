"""The sizes past which an expression is refused. Each is far above what real models need."""

from decimal import Context

from bpmnkit.expressions.errors import ExpressionError

MAX_TOKENS = 20_000
MAX_NESTING = 50  # Of brackets. This and the next keep the parser and the closures clear of Python's recursion limit.
MAX_DEPTH = 150  # Of the tree, where each link of a chain such as a + b + c is a level.
MAX_DIGITS = 1_000
MAX_LENGTH = 64_000_000
MAX_PATTERN = 10_000
MAX_REPEATS = 100_000
PATTERN_SECONDS = 1.0

# Decimals are never left to the thread's own context, which rounds every result and which the application may change.
EXACT = Context(prec=MAX_DIGITS)
QUOTIENT = Context(prec=28)

_TOO_LARGE = 10**MAX_DIGITS


def check_length(length: int) -> None:
    """Call this before building a text or a list."""
    if length > MAX_LENGTH:
        raise ExpressionError(f"the result would be longer than the limit of {MAX_LENGTH:,}")


def bounded(number: int) -> int:
    if abs(number) >= _TOO_LARGE:
        raise ExpressionError(f"a number has more than the limit of {MAX_DIGITS:,} digits")
    return number
