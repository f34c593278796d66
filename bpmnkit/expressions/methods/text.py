"""The methods of java.lang.String."""

from collections.abc import Callable
from typing import Any

from bpmnkit.expressions.bounds import check_length
from bpmnkit.expressions.coercion import join, to_int, to_text
from bpmnkit.expressions.methods import patterns
from bpmnkit.expressions.methods.common import Methods, position, section

_CONTROL_AND_SPACE = "".join(map(chr, range(33)))


def _with_texts(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda text, *others: method(text, *map(to_text, others))


def _compare(text: str, other: str) -> int:
    """Java returns the distance between the first characters that differ."""
    distances = (ord(one) - ord(two) for one, two in zip(text, other, strict=False) if one != two)
    return next(distances, len(text) - len(other))


def _replace(text: str, old: str, new: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _repeat(text: str, times: Any) -> str:
    check_length(len(text) * to_int(times))
    return text * to_int(times)


def _last_index(text: str, part: Any, start: Any = None) -> int:
    end = len(text) if start is None else to_int(start) + len(to_text(part))
    return text.rfind(to_text(part), 0, max(end, 0))


TEXT: Methods = {
    "length": len,
    "isEmpty": lambda text: not text,
    "isBlank": lambda text: not text.strip(),
    "charAt": lambda text, index: text[position(index, len(text) - 1)],
    "substring": section,
    "toUpperCase": str.upper,
    "toLowerCase": str.lower,
    "trim": lambda text: text.strip(_CONTROL_AND_SPACE),
    "strip": lambda text: text.strip(),
    "stripLeading": lambda text: text.lstrip(),
    "stripTrailing": lambda text: text.rstrip(),
    "getBytes": lambda text, charset="utf-8": text.encode(charset),
    "repeat": _repeat,
    "indexOf": lambda text, part, start=0: text.find(to_text(part), max(to_int(start), 0)),
    "lastIndexOf": _last_index,
    "startsWith": lambda text, part, start=0: to_int(start) >= 0 and text.startswith(to_text(part), to_int(start)),
    "endsWith": _with_texts(str.endswith),
    "contains": _with_texts(str.__contains__),
    "concat": _with_texts(lambda text, other: join([text, other])),
    "contentEquals": _with_texts(str.__eq__),
    "equalsIgnoreCase": _with_texts(lambda text, other: text.lower() == other.lower()),
    "compareTo": _with_texts(_compare),
    "compareToIgnoreCase": _with_texts(lambda text, other: _compare(text.lower(), other.lower())),
    "replace": _with_texts(_replace),
    "matches": _with_texts(patterns.matches),
    "replaceAll": _with_texts(lambda text, pattern, new: patterns.replace(text, pattern, new, count=0)),
    "replaceFirst": _with_texts(lambda text, pattern, new: patterns.replace(text, pattern, new, count=1)),
    "split": lambda text, pattern, limit=0: patterns.split(text, to_text(pattern), to_int(limit)),
}
