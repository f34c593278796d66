"""One worker's bookkeeping: claiming jobs, and committing their outcomes in groups. One thread drives it."""

import gc
import logging
from bisect import insort
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from bpmnkit.errors import StoreError
from bpmnkit.jobs import inbox, logs, queue
from bpmnkit.jobs.leases import Held, Leases
from bpmnkit.jobs.pace import LARGEST_GROUP, Pace
from bpmnkit.jobs.throttle import Throttle
from bpmnkit.persistence.groups import commit_together
from bpmnkit.persistence.store import Store
from bpmnkit.runtime.step import Stale

MOST_HELD = 4096  # with those that wait for an exclusive sibling
MOST_HOPS = 32  # after so many jobs of one chain, the next one queues again, so that a loop starves nobody
REAP_SECONDS = 1.0
# A claim that finds nothing has stepped over every blocked job, so the worker rests this many times as long.
REST_FACTOR = 10
LONGEST_REST_SECONDS = 0.5


class Dispatcher:
    def __init__(
        self, store: Store, selection: queue.Selection, concurrency: int, lease: float, start: Callable[[Held], None]
    ) -> None:
        self.store = store
        self.leases = Leases(store.db, lease)
        self.pace = Pace(concurrency)
        self.active = 0  # jobs that were started and are not stored yet
        self.accepting = True
        self.suspensions: frozenset[str] = frozenset()
        self.next_due: int | None = None
        self.top: int | None = None  # the highest priority that waits in the store
        self.stalled = False  # all that waits is out of reach, behind an exclusive sibling or another claim
        self.sweeping = False  # the inbox may have more to look after
        self.rest_until = 0.0  # on the monotonic clock; a worker that has work makes no claim before it
        self._selection = selection
        self._start = start
        self._lanes: dict[str | None, deque[Held]] = {}  # by instance, the exclusive jobs behind the one that runs
        self._suspect: str | None = None  # the one job at a time that may be what kills workers
        self._throttled: dict[str, Throttle] = {}  # by the element whose jobs ran into it
        self._reap_every = min(REAP_SECONDS, lease / 2)
        self._reap_at = 0.0
        self._unsettled: dict[Held, None] = {}  # finished and not stored yet, in order

    # Claiming

    def look(self) -> None:
        """Learn what waits in the store."""
        db = self.store.db
        if monotonic() >= self._reap_at:
            self._reap_at = monotonic() + self._reap_every
            queue.reap(db)
        now = self.store.time()
        database_time, self.next_due, next_sweep, self.suspensions = queue.survey(db, now)
        self.leases.synchronise(database_time)
        self.sweeping = next_sweep is not None and next_sweep <= now and inbox.sweep(self.store)
        self.top, self.stalled = self._selection.top_priority(db, self._queues()), False

    def claim(self) -> None:
        """Take what there is room for. A claim costs a commit, so a busy worker waits until it can take many."""
        while self.accepting and self.top is not None and not self.stalled:
            capacity = self.pace.capacity()
            room = min(capacity - self.active, MOST_HELD - len(self.leases.held))
            if room <= 0 or (room < capacity // 4 and self.active >= self.pace.concurrency):
                return
            began = monotonic()
            if self.active and began < self.rest_until:
                return
            self._claim(room)
            if self.stalled:
                self.rest_until = monotonic() + min((monotonic() - began) * REST_FACTOR, LONGEST_REST_SECONDS)

    def _claim(self, room: int) -> None:
        queues = self._queues()
        avoid = [element for element, throttle in self._throttled.items() if throttle.is_full()]
        with self.store.db.transaction() as transaction:
            found = self._selection.candidates(transaction, queues, room, self._suspect is None, avoid)
            until, end = self.leases.term()
            taken = queue.lease(transaction, found, until) if found else []
            self.top = self._selection.top_priority(transaction, queues)
        self.stalled = not taken
        if not self.active:
            self.pace.restart()
        for job, row in taken:
            if job.lapses >= queue.SUSPECT_LAPSES:
                self._suspect = job.id
            self._admit(Held(job, row, end))

    def _queues(self) -> tuple[str, ...]:
        return ("", *self.store.settings.registry.topics)

    def _admit(self, held: Held) -> None:
        self.leases.add(held)
        for observer in self.store.observers:
            observer.acquired(1)
        job = held.job
        if job.exclusive:
            if job.instance_id in self._lanes:
                insort(self._lanes[job.instance_id], held, key=lambda waiting: -waiting.job.priority)
                return
            self._lanes[job.instance_id] = deque()
        self.active += 1
        self._start(held)

    # Committing

    def settle(self, finished: list[Held]) -> None:
        """Store the outcomes of jobs that have run. If the store is away, they wait for the next call."""
        self._unsettled.update(dict.fromkeys(finished))
        self.pace.note(len(finished), sum(held.seconds for held in finished))
        self._done([held for held in self._unsettled if held.stored])
        for held in commit_together({held: held.work for held in self._unsettled if held.work}, self._commit):
            self._replay(held)
        self._give_back(list(self._unsettled))
        if len(finished) >= LARGEST_GROUP // 2 and gc.isenabled():
            finished.clear()
            gc.collect(1)  # now that few objects are young, so that it is not due in the middle of the next group

    def only_unsettled(self) -> bool:
        return self.active == len(self._unsettled)

    def close(self) -> None:
        """Hand back whatever is still held, if the store can be reached."""
        self.leases.stop()
        with suppress(StoreError, Stale):
            queue.release(self.store.db, [held.job for held in self.leases.held.values()])

    def _commit(self, group: list[Held]) -> None:
        successors = self._pass_on(group)
        try:
            self.store.commit([held.work for held in group if held.work])
        except BaseException:
            for successor in successors:
                successor.job.status, successor.job.lease, successor.job.lease_until = "ready", None, None
            raise
        for successor in successors:
            self._admit(successor)
        self._done(group)

    def _done(self, stored: list[Held]) -> None:
        verbose = logs.log.isEnabledFor(logging.DEBUG)
        for held in stored:
            self._retire(held)
            if verbose and held.error is None:
                logs.about(held.job, held.row and held.row.business_key, logging.DEBUG, "is done")

    def _pass_on(self, group: list[Held]) -> list[Held]:
        """Lease each step's next job to this worker as it is written, which saves a claim and a read."""
        token, (until, end), successors = queue.new_token(), self.leases.term(), []
        for held in group if self.accepting else ():
            for job, process, row in held.heirs if held.hops < MOST_HOPS else ():
                if (self.top is None or job.priority >= self.top) and self._selection.takes(process, job.priority):
                    job.status, job.lease, job.lease_until = "leased", token, until
                    successors.append(Held(job, row, end, held.hops + 1))
                    break
        return successors

    def _replay(self, held: Held) -> None:
        held.lost_race = True
        del self._unsettled[held]
        self._start(held)

    def _give_back(self, unrun: list[Held]) -> None:
        queue.release(self.store.db, [held.job for held in unrun])
        for held in unrun:
            if held.busy:
                self._throttled[held.job.definition_id + held.job.element_id] = held.busy
            self._retire(held)

    def _retire(self, held: Held) -> None:
        job = held.job
        del self._unsettled[held]
        self.leases.remove(held)
        self.active -= 1
        if job.id == self._suspect:
            self._suspect, self.stalled = None, False
        if self._throttled:
            self.stalled = False
        if job.exclusive:
            self._free_lane(held)

    def _free_lane(self, held: Held) -> None:
        """The instance's next exclusive job starts from the row that this one left."""
        instance_id = held.job.instance_id
        if lane := self._lanes[instance_id]:
            following = lane.popleft()
            following.row = held.work.saved.get(instance_id or "") if held.work else None
            self.active += 1
            self._start(following)
        else:
            del self._lanes[instance_id]
            self.stalled = False
