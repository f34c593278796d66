"""What metrics and tracing hook into. With no observer, none of it is called."""

from contextlib import AbstractContextManager, nullcontext

from bpmnkit.persistence.wait_rows import JobRow


class Observer:
    def acquired(self, count: int) -> None:
        """This worker has leased so many jobs."""

    def running(self, job: JobRow) -> AbstractContextManager[object]:
        """Around one attempt."""
        return nullcontext()

    def failed(self, job: JobRow, error_type: str, incident: bool) -> None:
        """A failure has been stored."""

    def conflict(self) -> None:
        """A step lost a race, and is replayed."""
