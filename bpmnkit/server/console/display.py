"""Times, names and values as people read them. All of it is plain text, which the templates escape."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Any

from bpmnkit.workbench.wording import counted

_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))
_WORD_BREAKS = re.compile(r"[_\s-]+|(?<=[a-z0-9])(?=[A-Z])")
_INITIALISMS = {"id": "ID", "sla": "SLA", "url": "URL"}
_KINDS = {str: "text", bool: "boolean", int: "integer", float: "number", dict: "object", type(None): "null"}


@dataclass(frozen=True)
class Times:
    now: datetime
    zone: tzinfo

    def local(self, moment: datetime) -> datetime:
        try:
            return moment.astimezone(self.zone) if moment.tzinfo else moment
        except OverflowError:  # the year 9999, which stands for "never"
            return moment

    def exact(self, moment: datetime) -> str:
        return f"{self.local(moment):%Y-%m-%d %H:%M:%S %Z}".strip()

    def relative(self, moment: datetime) -> str:
        distance = moment - self.now
        if timedelta(minutes=-1) < distance <= timedelta(0):
            return "just now"
        return f"in {span(distance)}" if distance > timedelta(0) else f"{span(-distance)} ago"


def span(length: timedelta) -> str:
    """In the largest unit that it has two of, rounded down so that a deadline never looks further than it is."""
    seconds = length.total_seconds()
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{int(seconds // size):,} {unit}"


def label(name: str) -> str:
    """`caseId` and `case_id` are both "Case ID"."""
    words = [word if word.isupper() else word.lower() for word in _WORD_BREAKS.split(name) if word]
    return sentence(" ".join(_INITIALISMS.get(word, word) for word in words)) or name


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def text(value: Any) -> str:
    """A variable's value: text and dates as they are, and structures as JSON."""
    if value is None or isinstance(value, bool | dict | list | tuple):
        flat = json.dumps(value, ensure_ascii=False, default=text)
        small = len(flat) <= 60 or len(flat) > 100_000  # indenting is slow, and what is so long is cut anyway
        return flat if small else json.dumps(value, ensure_ascii=False, default=text, indent=2)
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    return value.isoformat() if isinstance(value, date) else str(value)


def kind(value: Any) -> str:
    return _KINDS.get(type(value), type(value).__name__.lower())


def clip(whole: str, length: int) -> str:
    return whole if len(whole) <= length else whole[:length] + "…"


FILTERS: dict[str, Callable[..., str]] = {
    "number": "{:,}".format,
    **{function.__name__: function for function in (span, label, sentence, text, kind, clip, counted)},
}
