"""Running a step to its commit, and replaying it when it loses a race."""

import copy
import random
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TypeVar
from weakref import WeakSet

import sqlalchemy as sa

from bpmnkit.errors import Conflict, InvalidInput
from bpmnkit.model import TaskData
from bpmnkit.persistence import schema
from bpmnkit.persistence.blobs import Blobs
from bpmnkit.persistence.catalog import Catalog
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.locks import Locks
from bpmnkit.persistence.observers import Observer
from bpmnkit.persistence.wait_rows import JobKeeper, JobRow, Keeper, SubscriptionKeeper
from bpmnkit.persistence.work import Work, merge
from bpmnkit.runtime.step import Settings, Stale

T = TypeVar("T")

REPLAYS = 100  # each loss means that someone else made progress, so only a fault gets this far


class Store:
    """The database, and what the layers above have hooked into its steps."""

    read_task: Callable[[Work, str], TaskData]

    def __init__(self, db: Database, settings: Settings, time: Callable[[], int]) -> None:
        self.db = db
        self.settings = settings
        self.time = time
        self.catalog = Catalog()
        self.blobs = Blobs()
        self.locks = Locks()
        self.keepers: dict[str, Keeper] = {
            **dict.fromkeys(JobKeeper.kinds, JobKeeper()),
            **dict.fromkeys(SubscriptionKeeper.kinds, SubscriptionKeeper()),
        }
        self.observers: list[Observer] = []
        self.sealing: list[Callable[[Work], None]] = []  # called as each step's rows are gathered
        self.runners: dict[str, Callable[[Work, JobRow], None]] = {}  # by kind, for jobs that are not waits
        self.chores: list[Callable[[], bool]] = []  # for executors: each does one batch, and says if more is left
        self._own_pools = WeakSet([db.pool.engine.pool])  # those that are known to lead to this database

    @property
    def joined(self) -> bool:
        """Whether its steps are part of a caller's transaction, which commits later or never."""
        return self.db is not self.db.pool

    def within(self, connection: sa.Connection) -> "Store":
        view = copy.copy(self)
        view.db = self.db.pool.join(connection)
        if connection.engine.pool not in self._own_pools:
            # The caller may be about to begin its transaction, so the check must not leave one open.
            with nullcontext() if connection.in_transaction() else connection.begin():
                is_ours = schema.is_same_store(view.db, self.db.pool)
            if not is_ours:
                raise InvalidInput("this connection is to another database than the engine's; both must use the same")
            self._own_pools.add(connection.engine.pool)
        return view

    def run(self, action: Callable[[Work], T], user: str | None = None) -> T:
        """Run the action as one step, again if need be, and commit it."""
        return self.finish(Work(self, user), action)

    def finish(self, work: Work, action: Callable[[Work], T]) -> T:
        for attempt in range(REPLAYS):
            try:
                result = self.prepare(work, action)
                self.commit((work,))
                return result
            except Stale:
                pass
            finally:
                work.release()
            for observer in self.observers:
                observer.conflict()
            if attempt > 1:
                time.sleep(random.uniform(0, 0.001 * min(attempt, 20)))
            work = work.again()
        error = Conflict(f"the step lost {REPLAYS} races in a row; if nothing else runs, try `bpmnkit db verify`")
        work.end_transaction(error)
        raise error

    def prepare(self, work: Work, action: Callable[[Work], T]) -> T:
        """Run the action and gather its rows."""
        try:
            result = action(work)
            work.check_carried_writes()
            work.seal()
        except BaseException as error:
            work.end_transaction(error)
            raise
        return result

    def commit(self, works: Sequence[Work]) -> None:
        """Store prepared steps in one transaction. A step whose handler has written must come alone."""
        first = works[0]
        try:
            if writes := merge(works):
                first.db.write(writes)
        except Stale:
            raise
        except BaseException as error:
            first.end_transaction(error)
            raise
        first.end_transaction()
        for work in works:
            for hook in work.after_commit:
                hook()
            work.shed()
            work.calls.clear()

    def read(self, action: Callable[[Work], T]) -> T:
        """Run an action that only looks at instances, on a consistent view of each."""
        while True:
            try:
                return action(Work(self))
            except Stale:
                continue
