"""How many jobs a worker should hold, judged by how long its last ones took."""

from time import monotonic

HORIZON_SECONDS = 0.025  # a worker holds only as many jobs as it expects to start within this time
LARGEST_GROUP = 128  # larger ones save little more, and their objects live long enough to cause full collections


class Pace:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self._job_seconds = 1.0
        self._moved_at = monotonic()

    def restart(self) -> None:
        """The worker was idle until now, which says nothing of its jobs."""
        self._moved_at = monotonic()

    def note(self, count: int, seconds: float) -> None:
        """Quick to notice slow jobs, and needs a few groups to trust fast ones."""
        if seconds:
            self._job_seconds = max(seconds / count, self._job_seconds / 8)
            self._moved_at = monotonic()

    def capacity(self) -> int:
        return self.concurrency + self._ahead()

    def surplus(self, active: int) -> int:
        """How many jobs to give back, because those in front of them have turned out to be slow."""
        if active > self.concurrency:
            self._job_seconds = max(self._job_seconds, monotonic() - self._moved_at)
        return active - self.concurrency - 2 * self._ahead()

    def _ahead(self) -> int:
        return min(int(self.concurrency * HORIZON_SECONDS / self._job_seconds), LARGEST_GROUP)
