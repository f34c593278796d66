"""`engine.external`: work that other programs fetch by topic and report on.

An external task is a job in its topic's queue. Locking one schedules it for when the lock ends, under the worker's
name, so that it is offered again by the same means as any job that falls due.
"""

import builtins
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Any

import sqlalchemy as sa

from bpmnkit import awaiting, records, runtime
from bpmnkit.checks import check_count, check_key, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import BpmnError, Conflict, InvalidInput
from bpmnkit.jobs import failures, queue
from bpmnkit.jobs.topics import LOCK_TASK, Topic, fetch, read_task
from bpmnkit.jobs.watcher import Watcher
from bpmnkit.persistence import listing
from bpmnkit.persistence.sql import Update
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import jobs
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Snapshot, Wait
from bpmnkit.services.job_search import matching, rows, shared_fields
from bpmnkit.services.step_queue import Done, StepQueue

LOCK = timedelta(minutes=5)
MOST_FETCHED = 10_000

_UNLOCK = Update(
    jobs, "id", "token", "due_at", where=queue.HELD, guard=True, status=word("ready"), lease=sa.null()
).waking()


class External:
    def __init__(self, store: Store, watcher: Watcher, steps: StepQueue) -> None:
        self._store = store
        self._watcher = watcher
        self._queue = steps

    def list(
        self,
        *,
        topic: str | None = None,
        limit: int | None = None,
        after: str | None = None,
        order: str = "oldest",
        **filters: Any,
    ) -> list[records.ExternalTask]:
        """Filters: topic, instance_id, process, definition_id, element_id, status."""
        conditions = [*matching(**filters, kind="external"), *listing.equal(jobs, queue=topic)]
        return [self._record(job) for job in rows(self._store, conditions, limit, after, order)]

    def get(self, id: str) -> records.ExternalTask:
        return self._record(read_task(self._store.db, id)[0])

    def fetch_and_lock(
        self,
        worker_id: str,
        topics: str | Topic | Iterable[str | Topic],
        *,
        limit: int = 1,
        lock: timedelta = LOCK,
        wait: timedelta = timedelta(0),
    ) -> builtins.list[records.ExternalTask]:
        """Lock up to `limit` tasks, by priority and then age. If there is none, `wait` so long for one."""
        check_key("worker_id", worker_id, optional=False)
        check_count("limit", limit, maximum=MOST_FETCHED)
        given = [topics] if isinstance(topics, str | Topic) else topics
        wanted = [Topic(topic) if isinstance(topic, str) else topic for topic in given]
        deadline, arrived = monotonic() + span_micros("wait", wait) / 1e6, threading.Event()
        while not (found := self._fetch(worker_id, wanted, limit, lock)) and monotonic() < deadline:
            arrived.clear()
            with self.watch([topic.name for topic in wanted], arrived.set):
                arrived.wait(deadline - monotonic())
        return found

    def fetch_soon(
        self, worker_id: str, topics: str | Topic | Iterable[str | Topic], *, limit: int = 1, lock: timedelta = LOCK
    ) -> Future[builtins.list[records.ExternalTask]]:
        """`fetch_and_lock` on another thread. SQLite has one writer, so there it is that of the completions."""
        if self._store.db is not self._store.db.pool:
            raise InvalidInput("fetch_soon cannot be part of your transaction; use fetch_and_lock")
        elsewhere = self._queue.call if self._store.db.pool.is_sqlite else awaiting.on_thread
        return elsewhere(partial(self.fetch_and_lock, worker_id, topics, limit=limit, lock=lock))

    def watch(self, topics: Collection[str], callback: Callable[[], object]) -> AbstractContextManager[None]:
        """Call back once, from another thread, when one of the topics may have work. All watchers share one query."""
        return self._watcher.watch(topics, callback)

    def _fetch(
        self, worker_id: str, topics: Sequence[Topic], limit: int, lock: timedelta
    ) -> builtins.list[records.ExternalTask]:
        return [self._record(job, **details) for job, details in fetch(self._store, worker_id, topics, limit, lock)]

    def lock(self, id: str, worker_id: str, lock: timedelta = LOCK) -> None:
        """Lock one task, unless another worker holds it."""
        check_key("worker_id", worker_id, optional=False)

        def step(work: Work) -> None:
            job, _ = _owned(work, id, None)
            if job.status in ("failed", "suspended") or (_is_locked(job, work.at) and job.lease != worker_id):
                raise Conflict(
                    f"external task {id} is {'locked by another worker' if job.status == 'scheduled' else job.status}"
                )
            work.add(LOCK_TASK, id, job.lease, worker_id, work.at + span_micros("lock", lock))

        self._store.run(step)

    def extend_lock(self, id: str, worker_id: str, lock: timedelta = LOCK) -> None:
        """Make a live lock end this long from now."""

        def step(work: Work) -> None:
            job, _ = _owned(work, id, worker_id)
            if not _is_locked(job, work.at):
                raise Conflict(f"the lock on external task {id} has ended")
            work.add(LOCK_TASK, id, job.lease, worker_id, work.at + span_micros("lock", lock))

        self._store.run(step)

    def unlock(self, id: str) -> None:
        def step(work: Work) -> None:
            job, _ = _owned(work, id, None)
            if job.lease is not None and job.status == "scheduled":
                work.add(_UNLOCK, id, job.lease, job.created_at)

        self._store.run(step)

    def fail(
        self,
        id: str,
        message: str = "",
        *,
        details: str | None = None,
        retries: int | None = None,
        retry_after: timedelta | None = None,
        variables: Mapping[str, Any] | None = None,
        local: Mapping[str, Any] | None = None,
        worker_id: str | None = None,
    ) -> None:
        """Report a failure. By default it costs one attempt and backs off; with no `retries` left it is an incident."""
        if retries is not None:
            check_count("retries", retries)
        if retry_after is not None:
            span_micros("retry_after", retry_after)

        def step(work: Work) -> None:
            job, row = _owned(work, id, worker_id)
            execution, wait = work.waiting(work.adopt(row).id, job.segment, id)
            if (
                not runtime.external_failed(work, execution, wait, message, details, variables, local)
                and id not in work.closed
            ):
                left = max(job.retries - 1, 0) if retries is None else retries
                pause = failures.back_off(job.failures + 1) if retry_after is None else retry_after
                failures.record(work, job, left, pause, "ExternalTaskFailure", message, details)

        self._store.run(step, worker_id)

    def complete(
        self,
        id: str,
        variables: Mapping[str, Any] | None = None,
        *,
        worker_id: str | None = None,
        local: Mapping[str, Any] | None = None,
    ) -> None:
        """With a `worker_id`, that worker must be the last to have locked the task."""
        self._store.run(_ending(id, worker_id, partial(runtime.resume, variables=variables, local=local)), worker_id)

    def complete_soon(
        self,
        id: str,
        variables: Mapping[str, Any] | None = None,
        *,
        worker_id: str | None = None,
        local: Mapping[str, Any] | None = None,
        done: Done,
    ) -> None:
        """Queue a completion, to share a commit with others. `done` then gets its error or None, on another thread."""
        if self._store.joined:
            raise InvalidInput("complete_soon cannot be part of your transaction; use complete")
        step = _ending(id, worker_id, partial(runtime.resume, variables=variables, local=local))
        self._queue.submit(id, step, worker_id, done)

    def raise_error(
        self,
        id: str,
        code: str,
        message: str | None = None,
        variables: Mapping[str, Any] | None = None,
        *,
        worker_id: str | None = None,
    ) -> None:
        check_key("code", code, optional=False)
        error = BpmnError(code, message, variables)
        self._store.run(_ending(id, worker_id, partial(runtime.raise_error, error=error)), worker_id)

    def _record(self, job: JobRow, **fetched: Any) -> records.ExternalTask:
        locked = _is_locked(job, self._store.time())
        return records.ExternalTask(
            **shared_fields(self._store, job),
            **fetched,
            topic=job.queue,
            priority=job.priority,
            retries=job.retries,
            failures=job.failures,
            error=job.error,
            error_details=job.traceback,
            worker_id=job.lease if job.status != "leased" else None,
            locked_until=to_datetime(job.due_at) if locked else None,
            suspended=job.status == "suspended",
            created_at=to_datetime(job.created_at),
        )


def _ending(id: str, worker_id: str | None, end: Callable[[Work, Execution, Wait], object]) -> Callable[[Work], None]:
    def step(work: Work) -> None:
        work.hold(id)
        job, row = _owned(work, id, worker_id)
        work.job_id = id
        end(work, *work.waiting(work.adopt(row).id, job.segment, id))
        work.add(queue.FINISH, id, job.lease)

    return step


def _is_locked(job: JobRow, now: int) -> bool:
    return job.lease is not None and job.status == "scheduled" and job.due_at > now


def _owned(work: Work, id: str, worker_id: str | None) -> tuple[JobRow, Snapshot]:
    check_key("worker_id", worker_id)
    job, row = read_task(work.db, id)
    if worker_id is not None and job.lease != worker_id:
        raise Conflict(f"external task {id} is not locked by {worker_id!r}")
    if job.status == "leased":
        raise Conflict(f"external task {id} is being run by a handler")
    return job, row
