"""Business time: which hours count towards an SLA."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct, field
from msgspec.structs import force_setattr

from bpmnkit.checks import check_key, check_type, listed
from bpmnkit.clock import to_datetime, to_micros
from bpmnkit.errors import InvalidInput

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = re.compile(r"(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)")
_HORIZON_DAYS = 36_500

Span = tuple[timedelta, timedelta]


class Calendar(Struct, frozen=True, omit_defaults=True):
    """Working hours in a time zone, less a country's public holidays and the days in `closed`.

    `hours` maps days to times, as in `{"mon-thu": "08:00-12:00, 13:00-17:00", "fri": "08:00-12:00"}`.
    """

    zone: str = "UTC"
    hours: Mapping[str, str] = field(default_factory=lambda: {"mon-fri": "09:00-17:00"})
    country: str | None = None
    subdivision: str | None = None
    closed: Sequence[date] = ()

    def __post_init__(self) -> None:
        check_type("a calendar's zone", self.zone, str)
        check_key("country", self.country)
        check_key("subdivision", self.subdivision)
        if not isinstance(self.hours, Mapping) or not all(isinstance(t, str) for p in self.hours.items() for t in p):
            raise InvalidInput('the hours of a calendar are written like {"mon-fri": "09:00-17:00"}')
        force_setattr(self, "hours", dict(self.hours))
        force_setattr(self, "closed", tuple(map(_day, listed("closed", self.closed))))

    def after(self, start: int, working: int) -> int:
        """The moment at which so much working time has passed."""
        if working <= 0:
            return start
        for opens, closes in self._periods(start):
            if working <= closes - opens:
                return opens + working
            working -= closes - opens
        raise InvalidInput("the calendar has too few working hours in the next hundred years")

    def between(self, start: int, end: int) -> int:
        """The working time between two moments."""
        working = 0
        for opens, closes in self._periods(start):
            if opens >= end:
                break
            working += min(closes, end) - opens
        return working

    def _periods(self, start: int) -> Iterator[tuple[int, int]]:
        zone, week = _zone(self.zone), _week(tuple(self.hours.items()))
        first = to_datetime(start).astimezone(zone).date()
        for day in (first + timedelta(days=n) for n in range(_HORIZON_DAYS)):
            if day not in _holidays(self.country, self.subdivision, day.year) and day not in self.closed:
                midnight = datetime.combine(day, time(), zone)
                for opens, closes in week[day.weekday()]:  # adding to an aware datetime keeps to the wall clock
                    if (end := to_micros(midnight + closes)) > (begin := max(to_micros(midnight + opens), start)):
                        yield begin, end


def _day(day: date | str) -> date:
    try:
        return datetime.fromisoformat(str(day).strip()).date()
    except ValueError:
        raise InvalidInput(f"a closed day must be a date, such as 2027-12-24, not {day!r}") from None


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"a calendar's zone must be a name such as Europe/Berlin, not {name!r}") from None


@lru_cache(maxsize=256)
def _week(hours: tuple[tuple[str, str], ...]) -> list[list[Span]]:
    week: list[list[Span]] = [[] for _ in _DAYS]
    for days, times in hours:
        for day in _days(days):
            week[day] = sorted([*week[day], *map(_span, times.split(","))])
    if any(one[1] > other[0] for spans in week for one, other in pairwise(spans)):
        raise InvalidInput(f"the working hours {dict(hours)} overlap")
    return week


def _days(text: str) -> Iterator[int]:
    for part in text.lower().split(","):
        ends = [name.strip()[:3] for name in part.split("-")]
        if len(ends) > 2 or not set(ends) <= set(_DAYS):
            raise InvalidInput(f"working days are written like 'mon-fri' or 'mon, wed', not {text!r}")
        first, last = _DAYS.index(ends[0]), _DAYS.index(ends[-1])
        yield from ((first + n) % 7 for n in range((last - first) % 7 + 1))


def _span(text: str) -> Span:
    if found := _HOURS.fullmatch(text.strip()):
        opens, closes = (timedelta(hours=int(found[n]), minutes=int(found[n + 1])) for n in (1, 3))
        if opens < closes <= timedelta(hours=24):
            return opens, closes
    raise InvalidInput(f"working hours are written like '09:00-17:00', within one day, not {text!r}")


@lru_cache(maxsize=256)
def _holidays(country: str | None, subdivision: str | None, year: int) -> Container[date]:
    """A year at a time, so that threads share nothing that is still being filled."""
    if country is None:
        return ()
    try:
        from holidays import country_holidays
    except ImportError as error:
        raise InvalidInput("public holidays need the `calendars` extra of bpmnkit") from error
    try:
        code = subdivision.upper() if subdivision and len(subdivision) <= 3 else subdivision  # or else its name
        return frozenset(country_holidays(country.upper(), subdiv=code, years=year))
    except NotImplementedError as error:  # how the library reports an unknown place
        raise InvalidInput(f"there is no holiday calendar for this place: {error}") from None
