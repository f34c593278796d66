"""A time zone as a table, for a sandbox that has no zone database."""

from bisect import bisect_left
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise

from bpmnkit.expressions.coercion import to_json

_WEEK = 7 * 86_400  # no zone changes its offset and changes it back within one
_FROM_1900_TO_2100 = range(-2_208_988_800, 4_102_444_800, _WEEK)


@lru_cache(maxsize=16)
def shifts(zone: tzinfo) -> str:
    """JSON pairs of when an offset begins and what it is, in milliseconds, newest first."""

    def offset(second: int) -> timedelta:
        return datetime.fromtimestamp(second, zone).utcoffset() or timedelta()

    def change(early: int, late: int) -> int:
        return early + bisect_left(range(early, late), True, key=lambda second: offset(second) != offset(early))

    weeks = () if isinstance(zone, timezone) else pairwise(_FROM_1900_TO_2100)
    starts = [_FROM_1900_TO_2100.start, *(change(a, b) for a, b in weeks if offset(a) != offset(b))]
    return to_json([[1000 * second, 1000 * offset(second).total_seconds()] for second in reversed(starts)])
