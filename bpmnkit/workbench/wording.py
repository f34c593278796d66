"""How numbers, values, times and files are put into words."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from bpmnkit.expressions.errors import shorten

UNITS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    is_json = value is None or isinstance(value, str | int | float | list | dict)
    text = json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)
    return text if len(text) <= 200 else shorten(text, 200)


def assignments(variables: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in variables.items()) or "none"


def span(length: timedelta) -> str:
    """Its two largest units, such as "2 days 3 hours"."""
    rest, words = max(round(length.total_seconds()), 0), []
    for unit in ("day", "hour", "minute", "second"):
        count, rest = divmod(rest, UNITS[unit])
        words += [counted(count, unit)] * bool(count)
    return " ".join(words[:2]) or "0 seconds"


def source_text(source: bytes) -> str:
    """A model's file, in the encoding that it marks or declares."""
    declared = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", source)
    for encoding in (json.detect_encoding(source), declared[1].decode() if declared else "cp1252"):
        with suppress(UnicodeError, LookupError):
            return source.decode(encoding)
    return source.decode("latin-1")
