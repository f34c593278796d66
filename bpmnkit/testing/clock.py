"""A clock that moves only when it is told to."""

from datetime import UTC, datetime, timedelta

from bpmnkit.clock import to_datetime, to_micros


class ManualClock:
    def __init__(self, start: datetime = datetime(2030, 1, 7, 9, tzinfo=UTC)) -> None:
        self.set(start)

    def now(self) -> datetime:
        return self._now

    def advance(self, span: timedelta) -> None:
        self._now += span

    def set(self, moment: datetime) -> None:
        self._now = to_datetime(to_micros(moment))
