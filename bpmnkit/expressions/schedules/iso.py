"""ISO 8601 dates, durations and repeating intervals."""

import re
from bisect import bisect_right
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError, shorten

_REPEAT = re.compile(r"R(-1|[0-9]{0,9})")
_UNIT_WORDS = re.compile(r"P?T?\s*([0-9]+)\s*(MO|[SMHDWY])[A-Z]*")
_NAMED_ZONE = re.compile(r"(.*)\[([\w/+-]+)\]")
_NO_TIME = timedelta()


class Period(Struct, frozen=True):
    """Months and days follow the calendar and keep the time of day. The `exact` part is elapsed time."""

    months: int = 0
    days: int = 0
    exact: timedelta = _NO_TIME

    def after(self, start: datetime, times: int = 1) -> datetime:
        """In UTC, where comparing and subtracting cannot go wrong around a clock change."""
        if self.months and times:
            from dateutil.relativedelta import relativedelta

            start += relativedelta(months=self.months * times)
        if self.days and times:
            start += timedelta(days=self.days * times)
        return start.astimezone(UTC) + self.exact * times

    @property
    def usual_length(self) -> timedelta:
        return timedelta(days=self.months * 365.25 / 12 + self.days) + self.exact


def is_duration(text: str) -> bool:
    return text.lstrip(" +-")[:1] in ("P", "p")


@lru_cache(maxsize=1024)
def parse_period(text: str) -> Period:
    import isodate

    spelling = text.strip().upper()
    try:
        if not re.fullmatch(r"[+-]?P[0-9.,YMWDTHS]{1,60}(?<=[YMWDHS])", spelling):
            raise ValueError
        calendar, _, clock = spelling.partition("T")
        sign = "-" if spelling.startswith("-") else ""
        exact = isodate.parse_duration(f"{sign}PT{clock}") if clock else _NO_TIME
        dated = isodate.parse_duration(calendar, False) if calendar[-1] != "P" else isodate.Duration()
        months = dated.years * 12 + dated.months
        if months % 1:
            raise ValueError
        if abs(months) > 100_000:
            raise OverflowError
    except OverflowError:
        raise ExpressionError(f"the duration '{shorten(text)}' is too long: dates end with the year 9999") from None
    except ValueError:
        raise ExpressionError(f"'{shorten(text)}' is not an ISO 8601 duration ({_duration_fix(spelling)})") from None
    days = int(dated.tdelta / timedelta(days=1))
    return Period(int(months), days, exact + dated.tdelta - timedelta(days=days))


def _duration_fix(spelling: str) -> str:
    if not (match := _UNIT_WORDS.fullmatch(spelling[:60])):
        return "write it like PT30S, PT5M, PT2H or P3D"
    return f"did you mean P{'T' if match[2] in 'SMH' else ''}{match[1]}{match[2][0]}?"


@lru_cache(maxsize=1024)
def parse_moment(text: str) -> datetime:
    """It has no time zone unless the text names one."""
    from zoneinfo import ZoneInfo

    from dateutil.parser import isoparse

    try:
        if named := _NAMED_ZONE.fullmatch(text.strip()):
            return in_zone(isoparse(named[1]), ZoneInfo(named[2]))
        return isoparse(text.strip().upper())
    except (ValueError, OverflowError, LookupError, OSError):
        fix = "write it like 2030-03-01 or 2030-03-01T12:00:00Z"
        raise ExpressionError(f"'{shorten(text)}' is not an ISO 8601 date ({fix})") from None


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


class Interval(Struct, frozen=True):
    """`R3/PT1H` and its relatives. With no `count` it repeats for ever."""

    count: int | None
    period: Period
    start: datetime | None = None
    end: datetime | None = None

    def following(self, created: datetime, now: datetime) -> tuple[datetime, bool] | None:
        """The first firing after `now`, and whether it is the last."""
        anchor, steps = self._grid(created)
        length = self.period.usual_length
        if length:
            # Calendar periods stray from their usual length by days at most, so the search can stay near.
            near, margin = (now.astimezone(UTC) - anchor) // length, timedelta(days=5) // length if self._dated else 0
            first = max(steps.start, near - margin - 1)
            candidates = range(first, min(steps.stop, max(first, near) + margin + 3))
        else:
            candidates = steps
        index = bisect_right(candidates, now, key=lambda step: self._at(anchor, step))
        if index == len(candidates) or (due := self._at(anchor, candidates[index])) == _NEVER:
            return None
        return due, candidates[index] == steps[-1] or not length

    @property
    def _dated(self) -> bool:
        return bool(self.period.months or self.period.days)

    def _at(self, anchor: datetime, step: int) -> datetime:
        try:
            return self.period.after(anchor, step)
        except (OverflowError, ValueError):
            return _NEVER

    def _grid(self, created: datetime) -> tuple[datetime, range]:
        """Each firing is a whole number of periods from one anchor, so that the 31st stays the month's last day."""
        count = 2**62 if self.count is None else self.count
        if self.start:
            return in_zone(self.start, created.tzinfo), range(count)
        if self.end:
            return in_zone(self.end, created.tzinfo), range(1 - count, 1)
        return created, range(1, count + 1)


_NEVER = datetime.max.replace(tzinfo=UTC)


@lru_cache(maxsize=1024)
def parse_interval(text: str) -> Interval:
    head, *parts = (part.strip() for part in re.split(r"/(?![^\[]*\])", text[:200]))
    if not (repeat := _REPEAT.fullmatch(head.upper())) or len(parts) not in (1, 2):
        raise ExpressionError(f"'{shorten(text)}' is not a repeating interval (write it like R3/PT10M or R/P1D)")
    interval = _interval(None if repeat[1] in ("", "-1") else int(repeat[1]), *parts)
    length = interval.period.usual_length
    if length < _NO_TIME or (interval.count is None and not length):
        raise ExpressionError(f"'{shorten(text)}' repeats without a pause (give it a period such as PT1M)")
    return interval


def _interval(count: int | None, first: str, second: str | None = None) -> Interval:
    if second is None:
        return Interval(count, parse_period(first))
    if is_duration(first):
        return Interval(count, parse_period(first), end=parse_moment(second))
    start = parse_moment(first)
    if is_duration(second):
        return Interval(count, parse_period(second), start)
    end = parse_moment(second)
    zone = start.tzinfo or end.tzinfo or UTC
    return Interval(count, Period(exact=in_zone(end, zone) - in_zone(start, zone)), start)
