"""Java's regular expressions, on the `regex` package because a match there can be given a time limit."""

import math
import re
from functools import lru_cache
from typing import Any

from bpmnkit.expressions.bounds import MAX_PATTERN, MAX_REPEATS, PATTERN_SECONDS, check_length
from bpmnkit.expressions.errors import ExpressionError, shorten

_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_REPEAT = re.compile(r"([)}\s]?)\{\s*([0-9]+)")
_REFERENCE = re.compile(r"\\(.)|\$([0-9])|\$\{(\w+)\}", re.DOTALL)


def matches(text: str, pattern: str) -> bool:
    return _compiled(pattern).fullmatch(text, timeout=PATTERN_SECONDS) is not None


def replace(text: str, pattern: str, replacement: str, count: int) -> str:
    length = len(text)

    def expand(match: Any) -> str:
        def resolve(reference: re.Match[str]) -> str:
            nonlocal length
            escaped, number, name = reference.groups()
            part: str = escaped or match[name or int(number)] or ""
            check_length(length := length + len(part))
            return part

        nonlocal length
        check_length(length := length + len(replacement) - len(match[0]))
        return _REFERENCE.sub(resolve, replacement)

    return str(_compiled(pattern).sub(expand, text, count=count, timeout=PATTERN_SECONDS))


def split(text: str, pattern: str, limit: int) -> list[str]:
    """Unlike Python, Java leaves out groups, and with no limit also empty parts at the end."""
    parts: list[str] = []
    start = 0
    for match in _compiled(pattern).finditer(text, timeout=PATTERN_SECONDS):
        if len(parts) + 1 == limit:
            break
        if match.end():
            parts.append(text[start : match.start()])
            start = match.end()
    parts.append(text[start:])
    while limit == 0 and text and parts and not parts[-1]:
        parts.pop()
    return parts


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> Any:
    import regex

    if len(pattern) > MAX_PATTERN or _repeats(pattern) > MAX_REPEATS:
        raise ExpressionError(f"a pattern may have {MAX_PATTERN:,} characters and {MAX_REPEATS:,} repetitions")
    unquoted = _QUOTED.sub(lambda part: part[0] if part[1] is None else re.escape(part[1]), pattern)
    try:
        # As in Java, \d and \w are ASCII while \p{L} is not.
        return regex.compile(unquoted, 0 if "\\p" in pattern.lower() else regex.ASCII)
    except (regex.error, RecursionError) as error:
        raise ExpressionError(f"'{shorten(pattern)}' is not a regular expression: {error}") from None


def _repeats(pattern: str) -> int:
    """An upper bound on how far compiling unrolls the pattern: counts on groups may multiply."""
    counts = [(bool(group), max(int(count[:9]), 1)) for group, count in _REPEAT.findall(pattern)]
    nested = math.prod(count for group, count in counts if group)
    return nested * (len(pattern) + sum(count for group, count in counts if not group))
