"""The methods of Joda's DateTime, java.util.Date and java.time, all over Python's own dates."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from bpmnkit.expressions.coercion import to_int, to_moment, to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.methods.common import Methods, compare, itself
from bpmnkit.expressions.schedules.iso import Period

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_CLOCK_UNITS = {
    "Hours": timedelta(hours=1),
    "Minutes": timedelta(minutes=1),
    "Seconds": timedelta(seconds=1),
    "Millis": _MILLISECOND,
}
_UNITS = {
    "Years": Period(months=12),
    "Months": Period(months=1),
    "Weeks": Period(days=7),
    "Days": Period(days=1),
    **{name: Period(exact=length) for name, length in _CLOCK_UNITS.items()},
}
_FIELDS = {
    "Year": "year",
    "MonthOfYear": "month",
    "MonthValue": "month",
    "Month": "month",
    "DayOfMonth": "day",
    "HourOfDay": "hour",
    "Hour": "hour",
    "MinuteOfHour": "minute",
    "Minute": "minute",
    "SecondOfMinute": "second",
    "Second": "second",
}
_PATTERN_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_NUMERIC_LETTERS: dict[str, Callable[[datetime], int]] = {
    **dict.fromkeys("yYu", lambda moment: moment.year),
    "x": lambda moment: moment.isocalendar().year,
    "M": lambda moment: moment.month,
    "w": lambda moment: moment.isocalendar().week,
    "D": lambda moment: moment.timetuple().tm_yday,
    "d": lambda moment: moment.day,
    "e": datetime.isoweekday,
    "H": lambda moment: moment.hour,
    "k": lambda moment: moment.hour or 24,
    "h": lambda moment: moment.hour % 12 or 12,
    "K": lambda moment: moment.hour % 12,
    "m": lambda moment: moment.minute,
    "s": lambda moment: moment.second,
}
_STRFTIME = {
    "yy": "%y",
    "YY": "%y",
    "MMM": "%b",
    "MMMM": "%B",
    "a": "%p",
    "Z": "%z",
    "z": "%Z",
    "E": "%a",
    "EE": "%a",
    "EEE": "%a",
    "EEEE": "%A",
}


def _moment(value: date) -> datetime:
    return to_moment(value, UTC)


def _millis(value: date) -> int:
    return (_moment(value) - _EPOCH) // _MILLISECOND


def _shifted(value: date, unit: Period, times: int) -> date:
    moment = unit.after(_moment(value), times).astimezone(_moment(value).tzinfo)
    if isinstance(value, datetime):
        return moment if value.tzinfo else moment.replace(tzinfo=None)
    return moment if unit.exact else moment.date()


def _shifter(unit: Period, sign: int) -> Callable[[date, Any], date]:
    return lambda value, times: _shifted(value, unit, sign * to_int(times))


def _plus(value: date, amount: Any, sign: int = 1) -> date:
    return _shifted(
        value, Period(exact=amount if isinstance(amount, timedelta) else to_int(amount) * _MILLISECOND), sign
    )


def _getter(field: str) -> Callable[[date], int]:
    return lambda value: getattr(_moment(value), field)


def _setter(field: str) -> Callable[[date, Any], date]:
    def change(value: Any, number: Any) -> Any:
        if field in ("year", "month"):
            months = (to_int(number) - getattr(value, field)) * (12 if field == "year" else 1)
            value.replace(day=1, **{field: to_int(number)})  # Refuses a month that does not exist.
            return _shifted(value, _UNITS["Months"], months)
        return value.replace(**{field: to_int(number)})

    return change


def _with_time(value: date, *parts: Any) -> datetime:
    hour, minute, second, millis = map(to_int, parts)
    return datetime.combine(value, time(hour, minute, second, millis * 1000), _moment(value).tzinfo)


def _format(value: date, pattern: Any = None) -> str:
    if pattern is None:
        return to_text(value)
    return _PATTERN_PART.sub(lambda part: _letters(_moment(value), part[0]) if part[2] else part[1] or "'", pattern)


def _letters(moment: datetime, letters: str) -> str:
    if letters in _STRFTIME:
        return moment.strftime(_STRFTIME[letters])
    if letters in ("ZZ", "XXX"):
        return moment.isoformat()[-6:]
    if letters[0] == "S":
        return f"{moment.microsecond:06}"[: len(letters)]
    if letters[0] not in _NUMERIC_LETTERS:
        raise ExpressionError(f"'{letters}' means nothing in a date pattern (put text in single quotes)")
    return str(_NUMERIC_LETTERS[letters[0]](moment)).zfill(len(letters))


def _counter(unit: timedelta) -> Callable[[timedelta], int]:
    return lambda duration: int(duration / unit)


DATE: Methods = {
    **{f"plus{name}": _shifter(unit, 1) for name, unit in _UNITS.items()},
    **{f"minus{name}": _shifter(unit, -1) for name, unit in _UNITS.items()},
    **{f"get{name}": _getter(field) for name, field in _FIELDS.items()},
    **{f"with{name}": _setter(field) for name, field in _FIELDS.items()},
    **dict.fromkeys(("toDate", "toDateTime", "toInstant", "toLocalDateTime"), itself),
    **dict.fromkeys(("getTime", "getMillis", "toEpochMilli"), _millis),
    **dict.fromkeys(("isAfter", "after"), lambda value, other: compare(value, other) > 0),
    **dict.fromkeys(("isBefore", "before"), lambda value, other: compare(value, other) < 0),
    **dict.fromkeys(("withTimeAtStartOfDay", "atStartOfDay"), lambda value: _with_time(value, 0, 0, 0, 0)),
    "isEqual": lambda value, other: compare(value, other) == 0,
    "compareTo": compare,
    "plus": lambda value, amount: _plus(value, amount),
    "minus": lambda value, amount: _plus(value, amount, -1),
    "getDayOfWeek": date.isoweekday,
    "getDayOfYear": lambda value: value.timetuple().tm_yday,
    "getWeekOfWeekyear": lambda value: value.isocalendar().week,
    "getMillisOfSecond": lambda value: _moment(value).microsecond // 1000,
    "getMinuteOfDay": lambda value: _moment(value).hour * 60 + _moment(value).minute,
    "lengthOfMonth": lambda value: calendar.monthrange(value.year, value.month)[1],
    "withDayOfWeek": lambda value, day: _shifted(value, _UNITS["Days"], to_int(day) - value.isoweekday()),
    "withMillisOfSecond": lambda value, millis: value.replace(microsecond=to_int(millis) * 1000),
    "withTime": _with_time,
    "toLocalDate": lambda value: _moment(value).date(),
    "toString": _format,
}
DURATION: Methods = {
    **{f"to{name}": _counter(unit) for name, unit in {**_CLOCK_UNITS, "Days": timedelta(days=1)}.items()},
    "getSeconds": _counter(_CLOCK_UNITS["Seconds"]),
    "compareTo": compare,
}
