"""`engine.jobs`."""

import builtins
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Unpack

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_count, check_key, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import Conflict, InvalidInput, NotFound, StoreError
from bpmnkit.jobs import queue, suspension
from bpmnkit.jobs.attempts import attempt
from bpmnkit.jobs.failures import fail
from bpmnkit.jobs.leases import Held, Leases
from bpmnkit.persistence import listing
from bpmnkit.persistence.database import Transaction
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import jobs, suspensions
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.services.acts import Act
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.job_search import JobFilters, grouped, matching, read_job, rows, shared_fields
from bpmnkit.tasks.access import Who
from bpmnkit.tasks.keeper import DEADLINE

LEASE = timedelta(seconds=30)
_j = jobs.c


class Jobs:
    """Async continuations, timers and the like. External tasks are listed by a service of their own."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        order: str = "oldest",
        **filters: Unpack[JobFilters],
    ) -> list[records.Job]:
        return [self._record(job) for job in rows(self._store, self._matching(filters), limit, after, order)]

    def count(self, **filters: Unpack[JobFilters]) -> int:
        return listing.count(self._store.db, jobs, self._matching(filters))

    def get(self, id: str) -> records.Job:
        return self._record(read_job(self._store.db, id))

    def stats(self, **filters: Unpack[JobFilters]) -> builtins.list[records.JobGroup]:
        """Counts by element, status and cause, the largest first. External tasks are among them."""
        earliest = sa.func.min(_j.due_at).label("due_at")
        groups = grouped(self._store.db, matching(**filters), ("kind", "status", "error_type"), earliest)
        return [records.JobGroup(**{**group._mapping, "due_at": to_datetime(group.due_at)}) for group in groups]

    def run(self, id: str) -> None:
        """Run one job now, due or not. A failure counts as an attempt, and is raised."""
        store = self._store
        leases = Leases(store.db.pool, LEASE.total_seconds())
        job = self._lease(id, leases)
        try:
            store.run(lambda work: attempt(work, job, None, ()))
        except StoreError:
            raise
        except Exception as error:
            store.run(partial(fail, job=job, error=error))
            raise
        finally:
            leases.stop()

    def _lease(self, id: str, leases: Leases) -> JobRow:
        queue.reap(self._store.db)
        with self._store.db.transaction() as transaction:
            job = _locked(transaction, id)
            leases.synchronise(queue.look(transaction).database_time)
            until, end = leases.term()
            if job.status in ("leased", "suspended"):
                raise Conflict(f"job {id} is {'running' if job.status == 'leased' else job.status}")
            if job.queue and job.queue not in self._store.settings.registry.topics:
                raise Conflict(f"job {id} is an external task; complete it through `engine.external`")
            if not queue.lease(transaction, [job], until):
                raise Conflict(f"another exclusive job of instance {job.instance_id} is running")
        if not self._store.joined:  # else the caller's transaction holds the row
            leases.add(Held(job, None, end))
        return job

    def retry(
        self,
        id: str,
        retries: int = 1,
        *,
        delay: timedelta = timedelta(0),
        actor: Who = None,
        reason: str | None = None,
    ) -> None:
        """Set how many attempts a job has left. That resolves an incident, whose job is due after `delay`."""
        check_count("retries", retries, minimum=1)
        act, due_at = Act("retry", actor, reason), self._store.time() + span_micros("delay", delay)
        with act.transaction(self._store) as (transaction, work):
            job = _locked(transaction, id)
            revived = {"status": "scheduled", "due_at": due_at} if job.status == "failed" else {}
            _change(transaction, id, retries=retries, **revived)
            act.note(work, job.instance_id, job.element_id, job_id=id, retries=retries)

    def update(
        self, id: str, *, due_at: datetime | None = None, priority: int | None = None, actor: Who = None,
        reason: str | None = None,
    ) -> records.Job:  # fmt: skip
        """Change when a job is due, or its priority. The later firings of a cycle keep their times."""
        if due_at is None and priority is None:
            raise InvalidInput("give a due time, a priority, or both")
        check_count("priority", 0 if priority is None else priority, minimum=-(2**63), maximum=2**63 - 1)
        act = Act("update job", actor, reason)
        with act.transaction(self._store) as (transaction, work):
            job = _locked(transaction, id)
            changes = {} if due_at is None else _rescheduled(job, listing.moment("due_at", due_at))
            _change(transaction, id, priority=job.priority if priority is None else priority, **changes)
            act.note(work, job.instance_id, job.element_id, job_id=id, due_at=due_at, priority=priority)
            job = read_job(transaction, id)
        return self._record(job)

    def suspend(self, process: str, element_id: str, *, actor: Who = None, reason: str | None = None) -> int:
        """Hold back an element's jobs, present and future, in all versions. Counts those that wait now."""
        rule, theirs = self._element(process, element_id)
        act = Act("suspend jobs", actor, reason)
        with act.transaction(self._store) as (transaction, work):
            transaction.lock(rule)
            work.add(suspension.ADD_RULE, rule, work.at)
            count = suspension.park_all(transaction, *theirs)
            act.log(work, process=process, element_id=element_id, jobs=count)
            transaction.wake()  # so that workers learn of the rule
        return count

    def resume(self, process: str, element_id: str, *, actor: Who = None, reason: str | None = None) -> int:
        """Let an element's jobs run again, and count them."""
        rule, theirs = self._element(process, element_id)
        act = Act("resume jobs", actor, reason)
        with act.transaction(self._store) as (transaction, work):
            transaction.lock(rule)
            transaction.execute(suspensions.delete().where(suspensions.c.id == rule))
            count = suspension.wake_all(transaction, *theirs)
            act.log(work, process=process, element_id=element_id, jobs=count)
        return count

    def suspensions(self) -> builtins.list[records.Suspension]:
        """The elements whose jobs are held back."""
        found = [
            (*id.rsplit(" ", 1), since) for id, since in self._store.db.select(suspensions.select().order_by("id"))
        ]
        return [records.Suspension(process=p, element_id=e, since=to_datetime(since)) for p, e, since in found]

    def _element(self, process: str, element_id: str) -> tuple[str, builtins.list[Condition]]:
        check_key("element_id", element_id, optional=False)
        catalog = Definitions(self._store)
        process = catalog.get(process).process
        if not any(element_id in catalog.graph(d.id).elements for d in catalog.list(process=process, order="newest")):
            raise NotFound(f"no version of process {process!r} has an element {element_id!r}")
        return suspension.rule_id(process, element_id), matching(process=process, element_id=element_id)

    def _matching(self, filters: JobFilters) -> builtins.list[Condition]:
        return [*matching(**filters), *([] if filters.get("kind") == "external" else [jobs.c.queue == ""])]

    def _record(self, job: JobRow) -> records.Job:
        return records.Job(
            **shared_fields(self._store, job),
            kind=job.kind,
            status=job.status,  # type: ignore[arg-type]
            priority=job.priority,
            exclusive=job.exclusive,
            retries=job.retries,
            failures=job.failures,
            due_at=to_datetime(job.due_at),
            created_at=to_datetime(job.created_at),
            error_type=job.error_type,
            error=job.error,
        )


def _locked(transaction: Transaction, id: str) -> JobRow:
    check_key("the job's id", id, optional=False)
    transaction.select(sa.select(_j.id).where(_j.id == id).with_for_update())
    return read_job(transaction, id)


def _change(transaction: Transaction, id: str, **values: Any) -> None:
    transaction.execute(jobs.update().where(_j.id == id).values(values))
    transaction.wake()


def _rescheduled(job: JobRow, due_at: int) -> dict[str, Any]:
    if job.status == "failed":
        raise Conflict(f"job {job.id} has an incident; retry it")
    if job.kind == DEADLINE:
        raise Conflict(f"job {job.id} follows the deadlines of task {job.payload}; change the task or its SLA")
    if job.lease is not None:
        raise Conflict(f"job {job.id} is held by a worker")
    return {"due_at": due_at, "status": "suspended" if job.status == "suspended" else "scheduled"}
