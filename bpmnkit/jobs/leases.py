"""The jobs that a worker holds, and the thread that keeps their leases alive."""

import threading
from collections.abc import Sequence
from time import monotonic

from bpmnkit.errors import StoreError
from bpmnkit.jobs import queue
from bpmnkit.jobs.logs import log
from bpmnkit.jobs.throttle import Throttle
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Snapshot
from bpmnkit.runtime.step import Stale


class Held:
    """A leased job on its way through a worker."""

    __slots__ = ("busy", "error", "heirs", "hops", "job", "lost_race", "row", "safe_until", "seconds", "stored", "work")

    def __init__(self, job: JobRow, row: Snapshot | None, safe_until: float, hops: int = 0) -> None:
        self.job = job
        self.row = row
        self.safe_until = safe_until  # on the monotonic clock; past it the lease may be someone else's
        self.hops = hops  # how many jobs before it were passed on without a claim
        self.work: Work | None = None  # its outcome; None if it has not run
        self.heirs: Sequence[tuple[JobRow, str, Snapshot]] = ()  # new jobs that may be passed on, by process and row
        self.error: BaseException | None = None
        self.busy: Throttle | None = None  # what kept it from running
        self.lost_race = False
        self.stored = False  # it has committed alone
        self.seconds = 0.0


class Leases:
    def __init__(self, db: Database, seconds: float) -> None:
        self.held: dict[str, Held] = {}
        self._db = db
        self._seconds = seconds
        self._offset = 0.0
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def synchronise(self, database_time: int) -> None:
        """Leases are written in the database's time, whatever this host's clock says."""
        self._offset = database_time / 1e6 - monotonic()

    def term(self) -> tuple[int, float]:
        """When a lease that is taken now ends: for the database, and on the monotonic clock."""
        end = monotonic() + self._seconds
        return int((end + self._offset) * 1e6), end

    def add(self, held: Held) -> None:
        self.held[held.job.id] = held
        if self._thread is None:
            self._thread = threading.Thread(target=self._keep, name="bpmnkit-leases", daemon=True)
            self._thread.start()

    def remove(self, held: Held) -> None:
        """Unless its lease ran out, and this worker has taken the same job again."""
        if self.held.get(held.job.id) is held:
            del self.held[held.job.id]

    def stop(self) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join()

    def _keep(self) -> None:
        while not self._stopping.wait(self._seconds / 4):
            try:
                self._renew()
            except (StoreError, Stale) as error:
                log.warning("leases were not renewed: %s", error)

    def _renew(self) -> None:
        until, end = self.term()
        aged = {id: held for id, held in self.held.copy().items() if held.safe_until < end - self._seconds / 8}
        if aged:
            for job in queue.renew(self._db, [held.job for held in aged.values()], until):
                aged[job.id].safe_until = end
