"""A step on the store: it reads without locks, gathers its changes as rows, and commits them if nobody was first."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from msgspec import json
from msgspec.structs import astuple

from bpmnkit.errors import Conflict, DoNotRetry, NotFound
from bpmnkit.model import TaskData
from bpmnkit.persistence import instance_rows, outbox_rows, wait_rows
from bpmnkit.persistence.database import Database, Transaction
from bpmnkit.persistence.sql import Query, Write, Writes
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.runtime.state import Definition, Execution, Instance, Snapshot, Subscription, Wait
from bpmnkit.runtime.step import Stale, Step
from bpmnkit.values import Packed

if TYPE_CHECKING:
    from bpmnkit.persistence.store import Store

_IN_ERROR = 3  # libpq's PQTRANS_INERROR
_MOST_LOCKS = 64  # PostgreSQL's share for one transaction; a caller who needs more is no double click
_locks_taken: WeakKeyDictionary[sa.RootTransaction, int] = WeakKeyDictionary()


class Work(Step):
    job_id: str | None = None  # the job that this step finishes, whose row it removes under the job's lease
    transaction: Transaction | None = None  # open once a handler has asked for the connection
    drafts: dict[str, Any] | None = None  # the user tasks that this step changes
    sending = False
    outbox_keys: set[str] | None = None
    receiving: list[tuple[Execution, Wait]] | None = None  # the waits that look in the inbox after the commit
    _began: sa.RootTransaction | None = None
    _ending: ExitStack | None = None
    _held: tuple[str, ...] = ()

    def __init__(self, store: "Store", user: str | None = None) -> None:
        super().__init__(store.settings, store.time(), user)
        self.store = store
        self.db: Database = store.db
        self.writes: Writes = {}
        self.jobs: list[JobRow] = []  # new ones, apart from `writes` so that an executor can still lease them
        self.saved: dict[str, Snapshot] = {}
        self.blobs: set[str] = set()
        self.after_commit: list[Callable[[], object]] = []

    @property
    def joined(self) -> bool:
        return self.store.joined

    def add(self, write: Write, *row: Any) -> None:
        """Store a row with this step."""
        self.writes.setdefault(write, []).append(row)

    def seal(self) -> None:
        """Turn what the interpreter changed into rows."""
        store = self.store
        for closed in self.closed.values():
            if keeper := store.keepers.get(closed.wait.kind):
                keeper.close(self, closed)
        for opened in self.opened.values():
            if keeper := store.keepers.get(opened.wait.kind):
                keeper.open(self, opened)
        for hook in store.sealing:
            hook(self)
        if self.sending or self.recorded:
            outbox_rows.send_recorded(self)
        instance_rows.save(self)

    def active(self, instance_id: str) -> Instance:
        """An instance that may be moved on."""
        instance = self.instance(instance_id)
        if instance.status != "active" or instance.suspended:
            raise Conflict(
                f"instance {instance_id} is {'suspended' if instance.status == 'active' else instance.status}"
            )
        return instance

    def waiting(self, instance_id: str, segment: str, wait_id: str) -> tuple[Execution, Wait]:
        """The wait behind a row that was just read. If it has gone since, the step starts again."""
        found = self.find(self.instance(instance_id), segment, wait_id)
        if found is None:
            raise Stale
        self.active(instance_id)
        return found

    def hold(self, key: str) -> None:
        """Until this attempt ends, keep this process's other callers from the same thing, such as one wait."""
        joined = self.joined
        # In a caller's transaction, the holder may be waiting for rows that this one has already.
        if self.store.locks.acquire(key, patience=2 if joined else 60):
            self._held += (key,)
        if not joined:
            return
        with self.db.transaction() as transaction:  # only the database's lock lasts until the caller commits
            if (root := transaction.connection.get_transaction()) and _locks_taken.setdefault(root, 0) < _MOST_LOCKS:
                _locks_taken[root] += 1
                transaction.lock(key)

    def release(self) -> None:
        held, self._held = self._held, ()
        for key in held:
            self.store.locks.release(key)

    # A handler's own writes

    def connection(self) -> sa.Connection:
        if self.transaction is None:
            ending = ExitStack()
            self.db = self.transaction = ending.enter_context(self.db.transaction(shared=True))
            self._ending, self._began = ending, self.transaction.connection.get_transaction()
            guard = (self.transaction.connection, "commit", partial(_refuse_commit))
            sa.event.listen(*guard)
            ending.callback(sa.event.remove, *guard)
        return self.transaction.connection

    def harm_to_transaction(self) -> str | None:
        """Why the step cannot go on in the transaction that a handler has used."""
        if self.transaction is None or self.transaction.connection.invalidated:
            return None
        if not (self._began and self._began.is_active):
            return "the handler ended the transaction of ctx.connection, which only its step may do"
        status = getattr(self.transaction.connection.connection.driver_connection, "info", None)
        if status is not None and status.transaction_status == _IN_ERROR:
            return "a statement on ctx.connection failed, and took the step's transaction with it"
        return None

    def end_transaction(self, error: BaseException | None = None) -> None:
        """Commit, or with an error roll back."""
        ending: AbstractContextManager[Any] | None = self._ending
        if ending is not None:
            self._ending, self.transaction, self.db = None, None, self.store.db
            ending.__exit__(None if error is None else type(error), error, None)

    def again(self) -> "Work":
        """The replay of this step. Handlers' writes carry over if their transaction is still open."""
        work = Work(self.store, self.user)
        work.replay(self)
        if self.transaction is not None:
            work.db, work.transaction, work._ending = self.db, self.transaction, self._ending
            work._began = self._began
        elif work.recorded:
            work.recorded = {key: call for key, call in work.recorded.items() if not call._used_connection}
        return work

    def check_carried_writes(self) -> None:
        """A replay that no longer reaches a handler must not commit what that handler wrote."""
        if self.recorded and self.transaction is not None:
            reached = {call.idempotency_key for call in self.calls}
            if any(call._used_connection and key not in reached for key, call in self.recorded.items()):
                raise Stale

    # The interpreter's reads

    def definition(self, id: str) -> Definition:
        return self.store.catalog.get(self.db, id)

    def find_definition(
        self, process: str, *, version: int | None = None, tag: str | None = None, deployment_id: str | None = None
    ) -> Definition:
        return self.store.catalog.find(self.db, process, version, tag, deployment_id)

    def read_instance(self, id: str) -> Snapshot:
        for row in self.db.rows(instance_rows.READ, id):
            return Snapshot(*row)
        raise NotFound(f"there is no instance {id!r}")

    def read_segments(self, instance_id: str, keys: Sequence[str]) -> list[tuple[str, str]]:
        ids = json.encode([instance_id + key for key in keys]).decode()
        return self._segments(instance_id, instance_rows.READ_SEGMENTS, ids)

    def read_segments_below(self, instance_id: str, prefix: str) -> list[tuple[str, str]]:
        return self._segments(instance_id, instance_rows.READ_SEGMENTS_BELOW, instance_id + prefix)

    def _segments(self, instance_id: str, query: Query, parameter: str) -> list[tuple[str, str]]:
        root_id = self.instances[instance_id].root_id
        rows = self.db.rows(query, root_id, parameter)
        if not rows or rows[0][0] != self.versions[root_id]:
            raise Stale  # the segments are newer than the document that they would join
        return [(id[len(instance_id) :], state) for _, id, state in rows if id]

    def read_blob(self, root_id: str, digest: str) -> Packed:
        return self.store.blobs.get(self.db, root_id, digest)

    def read_subscriptions(self, kind: str, name: str) -> list[Subscription]:
        return [Subscription(*row) for row in self.db.rows(wait_rows.READ_SUBSCRIPTIONS, kind, name)]

    def read_task(self, id: str) -> TaskData:
        return self.store.read_task(self, id)


def _refuse_commit(connection: sa.Connection) -> None:
    connection.connection.rollback()  # SQLAlchemy takes a commit that fails to have done this
    raise DoNotRetry("a handler must not commit ctx.connection; its writes commit with the step")


def merge(works: Iterable[Work]) -> Writes:
    """The rows of sealed steps, as one commit."""
    writes: Writes = {}
    for work in works:
        for write, rows in work.writes.items():
            if write in writes:
                writes[write] += rows
            else:
                writes[write] = rows.copy()
        for job in work.jobs:
            writes.setdefault(wait_rows.ADD_LEASED_JOB if job.lease else wait_rows.ADD_JOB, []).append(astuple(job))
    return writes
