"""Time. Inside bpmnkit a moment is a whole number of microseconds since 1970; users see aware datetimes."""

from datetime import UTC, datetime, timedelta
from time import time_ns
from typing import Protocol

from bpmnkit.errors import InvalidInput

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Clock(Protocol):
    def now(self) -> datetime: ...


def system_time() -> int:
    return time_ns() // 1000


def to_micros(moment: datetime) -> int:
    if moment.tzinfo is None:
        raise InvalidInput(f"{moment.isoformat()} has no time zone; pass an aware datetime")
    if not _FIRST <= moment <= _LAST:
        raise InvalidInput(f"{moment.isoformat()} is outside the years 1 to 9999 in UTC")
    return (moment - EPOCH) // MICROSECOND


def to_datetime(micros: int) -> datetime:
    return EPOCH + MICROSECOND * micros
