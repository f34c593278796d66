"""Between values and what is typed into a form. Whether a value is acceptable is for the engine to say."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from typing import Any

from msgspec import DecodeError, json
from starlette.datastructures import FormData

from bpmnkit.server.console.display import Times, text
from bpmnkit.server.console.fields import Field

_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d{1,3})?")
_VERBATIM = ("text", "paragraph", "json", "any")  # untouched, these keep their spaces and their types
_EMPTY = {"text": "", "paragraph": ""}


class Unreadable(Exception):
    """What was typed is no value of the field's kind."""


@dataclass
class Entry:
    """A field, what it holds, and what is wrong with that."""

    field: Field
    typed: list[str]
    error: str | None = None

    @property
    def text(self) -> str:
        return self.typed[0] if self.typed else ""


def prefilled(field: Field, times: Times) -> Entry:
    value = field.initial
    if value is None:
        return Entry(field, [])
    if field.kind in ("date", "datetime"):
        return _prefilled_date(field, times)
    if field.kind in ("choices", "lines") and isinstance(value, list):
        return Entry(field, [text(one) for one in value] if field.kind == "choices" else ["\n".join(map(text, value))])
    typed = text(value)
    if field.kind == "any" and isinstance(value, str) and json_or_text(value) != value:
        typed = json.encode(value).decode()
    return Entry(replace(field, kind="paragraph") if field.kind == "text" and "\n" in typed else field, [typed])


def _prefilled_date(field: Field, times: Times) -> Entry:
    try:
        moment = times.local(datetime.fromisoformat(text(field.initial)))
    except ValueError:  # a browser's date picker would drop it
        return Entry(replace(field, kind="text"), [text(field.initial)])
    local = moment.date() if field.kind == "date" else moment.replace(tzinfo=None, second=0, microsecond=0)
    return Entry(field, [local.isoformat()])


def read(fields: Sequence[Field], posted: FormData, times: Times) -> tuple[dict[str, Any], list[Entry]]:
    """The values of a submitted form, and its entries to show again."""
    values: dict[str, Any] = {}
    entries = [prefilled(field, times) for field in fields]
    for entry in (entry for entry in entries if not entry.field.readonly):
        before, entry.typed = _unix(entry.text), [_unix(str(one)) for one in posted.getlist(entry.field.name)]
        try:
            _take(entry, before, values, times.zone)
        except Unreadable as error:
            entry.error = str(error)
    return values, entries


def _unix(typed: str) -> str:
    return typed.replace("\r\n", "\n")


def _take(entry: Entry, before: str, values: dict[str, Any], zone: tzinfo) -> None:
    """A field that is left empty is left out, unless it was emptied."""
    field, typed = entry.field, entry.text.strip()
    if field.kind == "checkbox":
        _put(values, field, bool(typed))
    elif field.kind == "datetime" and typed and _datetime(typed) == (before and _datetime(before)):
        _put(values, field, _dated(field, _whole_moment(field.initial, zone)))  # the picker shows no seconds
    elif before and entry.text == before and field.kind in _VERBATIM:
        _put(values, field, before if field.kind in _EMPTY and not isinstance(field.initial, bytes) else field.initial)
    elif typed:
        _put(values, field, _value(entry, zone))
    elif before or (field.required and field.kind in ("lines", "choices")):
        _put(values, field, [] if field.kind in ("lines", "choices") else _EMPTY.get(field.kind))


def _put(values: dict[str, Any], field: Field, value: Any) -> None:
    for name in field.path[:-1]:
        values = values.setdefault(name, {})
    if field.path:
        values[field.path[-1]] = value
    elif isinstance(value, Mapping):
        values.update(value)
    else:
        raise Unreadable('write a JSON object, such as {"approved": true}')


def _value(entry: Entry, zone: tzinfo) -> Any:
    field, typed = entry.field, entry.text.strip()
    match field.kind:
        case "choice":
            return _chosen(field, entry.text)
        case "choices":
            return [_chosen(field, one) for one in entry.typed]
        case "date":
            return _dated(field, _datetime(typed).date())
        case "datetime":
            return _dated(field, _whole_moment(_datetime(typed), zone))
    return _READERS.get(field.kind, str)(typed)


def _chosen(field: Field, typed: str) -> Any:
    return next((value for value, _ in field.choices if text(value) == typed), typed)


def _datetime(typed: str) -> datetime:
    try:
        return datetime.fromisoformat(typed)
    except ValueError:
        raise Unreadable("write the year first, as in 2030-03-01") from None


def _whole_moment(given: object, zone: tzinfo) -> datetime:
    moment = given if isinstance(given, datetime) else _datetime(text(given))
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def _dated(field: Field, value: date) -> date | str:
    return value.isoformat() if field.as_json else value


def _decimal(typed: str) -> str:
    """1,500 is fifteen hundred to some and one and a half to others, so a comma is not guessed at."""
    if not _NUMBER.fullmatch(typed) or math.isinf(float(typed)):
        raise Unreadable("write a number like 1500.50, with no commas or spaces")
    return typed


def _integer(typed: str) -> int:
    if not re.fullmatch(r"[+-]?\d{1,30}", typed):
        raise Unreadable("write a whole number like 1500, with digits only")
    return int(typed)


def _number(typed: str) -> float:
    with suppress(Unreadable):
        return _integer(typed)
    return float(_decimal(typed))


def _json(typed: str) -> Any:
    try:
        return json.decode(typed)
    except (DecodeError, RecursionError) as error:
        raise Unreadable(str(error)) from None


def json_or_text(typed: str) -> Any:
    with suppress(Unreadable):
        return _json(typed.lower() if typed.lower() in ("true", "false", "null") else typed)
    return typed


def _lines(typed: str) -> list[str]:
    return [line.strip() for line in typed.splitlines() if line.strip()]


_READERS: dict[str, Callable[[str], Any]] = {
    "integer": _integer, "number": _number, "decimal": _decimal, "lines": _lines, "json": _json, "any": json_or_text,
}  # fmt: skip


def place(faults: Mapping[str, str], entries: Sequence[Entry]) -> bool:
    """Put the engine's objections at their fields, and tell whether each has found one."""
    placed = 0
    for key, fault in faults.items():
        around = (e for e in entries if f"{key}.".startswith(f"{e.field.key}.") or not e.field.path)
        within = (e for e in entries if e.field.key.startswith(f"{key}."))
        if entry := next(around, None) or next(within, None):
            message = fault if key == entry.field.key else f"{key}: {fault}"
            entry.error = f"{entry.error}; {message}" if entry.error else message
            placed += 1
    return 0 < placed == len(faults)
