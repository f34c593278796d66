"""When timers fire and failed jobs are retried. `now` is in the engine's time zone; every result is in UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

from bpmnkit.expressions.coercion import to_moment
from bpmnkit.expressions.errors import ExpressionError, shorten
from bpmnkit.expressions.schedules.cron import parse_cron, split_fields
from bpmnkit.expressions.schedules.iso import Period, is_duration, parse_interval, parse_moment, parse_period
from bpmnkit.expressions.schedules.retries import RetryPlan, parse_retry_cycle
from bpmnkit.expressions.values import describe

__all__ = [
    "RetryPlan",
    "check_timer",
    "first_due",
    "has_numeric_weekday",
    "next_due",
    "parse_duration",
    "parse_retry_cycle",
    "to_datetime",
]

# When a timer fires, and the text that `next_due` takes if it may fire again.
Firing = tuple[datetime, str | None]

_INSTANT = timedelta(microseconds=1)
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def first_due(kind: str, value: Any, now: datetime) -> Firing | None:
    """The first firing of a "date", "duration" or "cycle" timer, or `None` if it never fires."""
    text = value.strip() if isinstance(value, str) else None
    if text is not None and kind == "cycle":
        return _first_of_cycle(text, now)
    if text is not None and kind == "duration":
        if _is_interval(text):
            return (firing[0], None) if (firing := _first_of_cycle(text, now)) else None
        return _later(parse_period(text), now), None
    if kind == "cycle" and isinstance(value, timedelta):
        return _first_of_cycle(f"R/PT{value.total_seconds():f}S", now)
    return to_datetime(value, now), None


def next_due(rest: str, now: datetime) -> Firing | None:
    """A cycle's next firing after `now`. Firings that were missed are not made up for, and count as spent."""
    created, fired, text = rest.split(" ", 2)
    # A timer that is run ahead of its time must not fire for the same time again.
    after = max(now.astimezone(UTC), datetime.fromisoformat(fired)).astimezone(now.tzinfo)
    return _following(text, datetime.fromisoformat(created).astimezone(now.tzinfo), after)


def _is_interval(text: str) -> bool:
    return text[:1] in ("R", "r")


def _first_of_cycle(text: str, now: datetime) -> Firing | None:
    if is_duration(text):
        raise ExpressionError(f"'{shorten(text)}' is a duration, not a cycle (did you mean R/{shorten(text)}?)")
    # An interval that starts at this very moment fires now.
    return _following(text, now, now.astimezone(UTC) - _INSTANT if _is_interval(text) else now)


def _following(text: str, created: datetime, after: datetime) -> Firing | None:
    if _is_interval(text):
        due, last = parse_interval(text).following(created, after) or (None, True)
    else:
        due, last = parse_cron(text).following(after), False
    if due is None:
        return None
    return due, None if last else f"{created.isoformat()} {due.isoformat()} {text}"


def _later(period: Period, now: datetime) -> datetime:
    try:
        return period.after(now)
    except (OverflowError, ValueError):
        raise ExpressionError("the time is outside the years 1 to 9999") from None


def to_datetime(value: Any, now: datetime) -> datetime:
    """A date, or a duration from now, each as text or as a Python value."""
    if isinstance(value, timedelta):
        return _later(Period(exact=value), now)
    if isinstance(value, str) and is_duration(value.strip()):
        return _later(parse_period(value), now)
    if not isinstance(value, str | date):
        raise ExpressionError(f"{describe(value)} is neither a date nor a duration")
    return _later(Period(), to_moment(parse_moment(value) if isinstance(value, str) else value, now.tzinfo))


def check_timer(kind: str, text: str) -> None:
    """Raise an `ExpressionError`, with the likely fix, unless this is a timer of that kind."""
    if kind != "cycle" and len(text.split()) >= 5:
        raise ExpressionError(f"'{shorten(text)}' is not a {kind} (for cron, make the timer a cycle)")
    if kind == "date" and _is_interval(text.strip()):
        raise ExpressionError(f"'{shorten(text)}' is not a date (to repeat, make the timer a cycle)")
    if kind == "duration" and re.match(r"\s*[0-9]{4}-[0-9]{2}", text):
        raise ExpressionError(f"'{shorten(text)}' is not a duration (make the timer a date)")
    first_due(kind, text, _ANY_TIME)


def parse_duration(text: str) -> timedelta:
    """A duration with no date to count from: a day is 24 hours, and a month is a twelfth of 365.25 days."""
    return parse_period(text).usual_length


def has_numeric_weekday(text: str) -> bool:
    """Whether a cron expression gives a weekday by number, which Camunda's releases read differently."""
    fields = split_fields(text)
    return len(fields) in (6, 7) and re.search(r"(?:^|[,-])[0-9]", fields[5]) is not None
