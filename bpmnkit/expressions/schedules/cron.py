"""Quartz cron expressions. croniter finds the times; the days that it misreads or refuses are picked here."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError, shorten

DayTest = Callable[[date], bool]

_MACROS = {
    **dict.fromkeys(("@YEARLY", "@ANNUALLY"), "0 0 0 1 1 ?"),
    **dict.fromkeys(("@DAILY", "@MIDNIGHT"), "0 0 0 * * ?"),
    "@MONTHLY": "0 0 0 1 * ?",
    "@WEEKLY": "0 0 0 ? * SUN",
    "@HOURLY": "0 0 * * * ?",
}
_LONGEST = 1000
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_DAY = rf"([1-7]|{'|'.join(_WEEKDAYS)})"
_RANGE_OF_ONE = re.compile(r"\b0?(\w+)-0?\1\b(?:/[0-9]+)?")  # croniter reads 5-5 as every value.
_NOT_CRON = re.compile(r"\b[RH]\b")  # To croniter, a random value and a hashed one.
_HORIZON_YEARS = 40  # The rarest day that can be written, 29 February on a given weekday, recurs within this.


class Cron(Struct, frozen=True):
    fields: str
    accepts: DayTest
    every_hour: bool

    def following(self, now: datetime) -> datetime | None:
        """A time that the clocks skip fires an hour later. One that they repeat fires once, unless all hours match."""
        zone, instant = now.tzinfo, now.astimezone(UTC)
        wall = now.replace(tzinfo=None, fold=0)
        firings = (match.replace(tzinfo=zone).astimezone(UTC) for match in self._matches(wall))
        due = next((firing for firing in firings if firing > instant), None)
        if self.every_hour and (again := self._repeated(now)):
            return min(due or again, again)
        return due

    def _repeated(self, now: datetime) -> datetime | None:
        """The next firing in the second pass of an hour that comes twice."""
        if not (shift := _overlap(now)):
            return None
        since = now.replace(tzinfo=None, fold=0) - (timedelta() if now.fold else shift)
        local = (match.replace(tzinfo=now.tzinfo, fold=1) for match in self._matches(since))
        due = next((match for match in local if match.astimezone(UTC) > now.astimezone(UTC)), None)
        return due.astimezone(UTC) if due and _overlap(due) else None

    def _matches(self, after: datetime) -> Iterator[datetime]:
        from croniter import CroniterBadDateError, croniter

        times = croniter(self.fields, second_at_beginning=True, max_years_between_matches=200)
        after, last_year = after.replace(microsecond=0), None
        while last_year is None or after.year <= last_year:
            try:
                after = times.get_next(datetime, after)
            except CroniterBadDateError:
                return
            last_year = last_year or after.year + _HORIZON_YEARS
            if self.accepts(after):
                yield after
            else:
                after = self._end_of_refused_days(after.date())

    def _end_of_refused_days(self, day: date) -> datetime:
        later = (day + timedelta(days=count) for count in range(1, 366))
        accepted = next(filter(self.accepts, later), day + timedelta(days=366))
        return datetime.combine(accepted, time()) - timedelta(seconds=1)


def _overlap(moment: datetime) -> timedelta:
    """How much later the clocks show this time again, which is usually zero."""
    return max(moment.replace(fold=1).astimezone(UTC) - moment.replace(fold=0).astimezone(UTC), timedelta())


def split_fields(text: str) -> list[str]:
    spelling = text.strip().upper()[: _LONGEST + 1]
    return _RANGE_OF_ONE.sub(r"\1", _MACROS.get(spelling, spelling)).split()


@lru_cache(maxsize=1024)
def parse_cron(text: str) -> Cron:
    from croniter import croniter

    fields = split_fields(text)
    if len(fields) not in (5, 6, 7) or len(text.strip()) > _LONGEST:
        fix = "write an interval like R3/PT10M, or cron with seconds first like 0 0 9 ? * MON-FRI"
        raise ExpressionError(f"'{shorten(text)}' is not a cycle ({fix})")
    try:
        cron = _unix(fields) if len(fields) == 5 else _quartz(*fields)
        if unknown := _NOT_CRON.search(cron.fields):
            raise ValueError(f"'{unknown[0]}' has no meaning")
        croniter(cron.fields, second_at_beginning=True)
    except ValueError as error:
        cause = shorten(re.sub(r"\[.*?\] ?", "", str(error)), 100)
        order = "second, minute, hour, day, month, weekday and an optional year"
        raise ExpressionError(f"'{shorten(text)}' is not a cron expression: {cause} (the fields are {order})") from None
    return cron


def _unix(fields: list[str]) -> Cron:
    return Cron(" ".join(["0", *fields]), lambda day: True, fields[1] == "*")


def _quartz(second: str, minute: str, hour: str, day: str, month: str, weekday: str, year: str = "*") -> Cron:
    special = "L" in day or "W" in day
    days = [_day_of_month(part) for part in day.split(",")] if special else [lambda day: True]
    weekdays = [_day_of_week(part) for part in weekday.split(",")]
    fields = [second, minute, hour, "*" if special or day == "?" else day, month, "*", year]
    return Cron(
        " ".join(fields).removesuffix(" *" if year == "*" else ""),
        lambda day: any(test(day) for test in days) and any(test(day) for test in weekdays),
        hour in ("*", "*/1", "0/1", "0-23"),
    )


def _last(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _day_of_month(part: str) -> DayTest:
    match = re.fullmatch(r"(?:L(?:-([12]?[0-9]|30))?|0?([1-9]|[12][0-9]|3[01]))(W?)", part)
    if not match:
        raise ValueError(f"'{part}' is not a day of the month")

    def accepts(day: date) -> bool:
        number = int(match[2]) if match[2] else _last(day) - int(match[1] or 0)
        return 1 <= number <= _last(day) and day.day == (_nearest_workday(day, number) if match[3] else number)

    return accepts


def _nearest_workday(day: date, number: int) -> int:
    """It never lies in another month."""
    workdays = [
        n for n in range(max(number - 2, 1), min(number + 2, _last(day)) + 1) if day.replace(day=n).weekday() < 5
    ]
    return min(workdays, key=lambda other: abs(other - number))


def _day_of_week(part: str) -> DayTest:
    if match := re.fullmatch(rf"{_DAY}(?:L|#([1-5]))", part):
        wanted, week = _weekday(match[1]), int(match[2] or 0)
        return lambda day: day.isoweekday() % 7 == wanted and _is_in_week(day, week)
    if not (match := re.fullmatch(rf"(?:[*?]|{_DAY}(?:-{_DAY})?)(?:/([1-7]))?", "SAT" if part == "L" else part)):
        raise ValueError(f"'{part}' is not a weekday; use SUN to SAT, or 1 to 7 where 1 is Sunday")
    first = _weekday(match[1] or "SUN")
    last = _weekday(match[2]) if match[2] else first if match[1] and not match[3] else 6
    chosen = {(first + step) % 7 for step in range(0, (last - first) % 7 + 1, int(match[3] or 1))}
    return lambda day: day.isoweekday() % 7 in chosen


def _is_in_week(day: date, week: int) -> bool:
    """Week 0 is the month's last seven days."""
    return (day.day + 6) // 7 == week if week else day.day + 7 > _last(day)


def _weekday(name: str) -> int:
    return int(name) - 1 if name.isdigit() else _WEEKDAYS.index(name)
