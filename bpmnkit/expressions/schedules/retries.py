"""`failedJobRetryTimeCycle`: how often a job is tried, and the pauses in between."""

from datetime import datetime, timedelta
from functools import lru_cache

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError, shorten
from bpmnkit.expressions.schedules.iso import Period, parse_interval, parse_period

_LONGEST_PAUSE = timedelta(days=36_500)


class RetryPlan(Struct, frozen=True):
    attempts: int
    pauses: tuple[Period, ...]

    def delay(self, failures: int, now: datetime) -> timedelta:
        """The pause after this many failures, counting from 1. The last pause repeats."""
        return self.pauses[min(max(failures, 1), len(self.pauses)) - 1].after(now) - now


@lru_cache(maxsize=1024)
def parse_retry_cycle(text: str) -> RetryPlan:
    """`R5/PT10M` is five attempts in all, and a list of n durations is n + 1."""
    if text.strip()[:1] in ("R", "r"):
        interval = parse_interval(text)
        # With no count, a job is tried as often as its column can count.
        plan = RetryPlan(2**31 - 1 if interval.count is None else max(interval.count, 1), (interval.period,))
    else:
        pauses = tuple(map(parse_period, text.strip().removesuffix(",").split(",")))
        plan = RetryPlan(len(pauses) + 1, pauses)
    if not all(timedelta() <= pause.usual_length <= _LONGEST_PAUSE for pause in plan.pauses):
        raise ExpressionError(f"'{shorten(text)}' has a pause that is negative or longer than 100 years")
    return plan
