"""`engine.jobs` and `engine.incidents`."""

import builtins
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_count, check_key, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import Conflict, NotFound, StoreError
from bpmnkit.jobs import queue
from bpmnkit.jobs.attempts import attempt
from bpmnkit.jobs.failures import fail
from bpmnkit.jobs.leases import Held, Leases
from bpmnkit.persistence import listing
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import job_is, jobs
from bpmnkit.persistence.wait_rows import READ_JOB, JobRow

STATUSES = ("ready", "scheduled", "leased", "suspended", "failed")
LEASE = timedelta(seconds=30)


def read_job(db: Database, id: str, what: str = "job") -> JobRow:
    check_key(f"the {what}'s id", id, optional=False)
    for row in db.rows(READ_JOB, id):
        return JobRow(*row)
    raise NotFound(f"there is no {what} {id!r}")


def matching(
    *,
    instance_id: str | None = None,
    process: str | None = None,
    definition_id: str | None = None,
    element_id: str | None = None,
    kind: str | None = None,
    status: str | None = None,
    error_type: str | None = None,
) -> list[Condition]:
    listing.one_of("status", status, STATUSES)
    filters = {"instance_id": instance_id, "definition_id": definition_id, "element_id": element_id}
    return [
        *listing.equal(jobs, **filters, kind=kind, error_type=error_type),
        *listing.of_process(jobs.c.definition_id, process),
        *([job_is(status)] if status else []),
    ]


def shared_fields(store: Store, job: JobRow) -> dict[str, Any]:
    process = store.catalog.get(store.db, job.definition_id).process.id
    return {
        "id": job.id,
        "instance_id": job.instance_id,
        "process": process,
        "definition_id": job.definition_id,
        "element_id": job.element_id,
    }


def rows(store: Store, conditions: list[Condition], limit: int | None, after: str | None, order: str) -> list[JobRow]:
    return [
        JobRow(*row)
        for row in listing.page(store.db, sa.select(jobs).where(*conditions), jobs.c.id, limit, after, order)
    ]


class Jobs:
    """Async continuations, timers and the like. External tasks have a service of their own."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest", **filters: Any
    ) -> list[records.Job]:
        """Filters: instance_id, process, definition_id, element_id, kind, status, error_type."""
        return [self._record(job) for job in rows(self._store, self._matching(filters), limit, after, order)]

    def count(self, **filters: Any) -> int:
        return listing.count(self._store.db, jobs, self._matching(filters))

    def get(self, id: str) -> records.Job:
        return self._record(read_job(self._store.db, id))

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
            transaction.select(sa.select(jobs.c.id).where(jobs.c.id == id).with_for_update())
            job = read_job(transaction, id)
            leases.synchronise(queue.look(transaction).database_time)
            until, end = leases.term()
            if job.status in ("leased", "suspended"):
                raise Conflict(f"job {id} is {'running' if job.status == 'leased' else job.status}")
            if job.queue and job.queue not in self._store.settings.registry.topics:
                raise Conflict(f"job {id} is an external task; complete it through `engine.external`")
            if not queue.lease(transaction, [job], until):
                raise Conflict(f"another exclusive job of instance {job.instance_id} is running")
        if self._store.db is self._store.db.pool:  # else the caller's transaction holds the row
            leases.add(Held(job, None, end))
        return job

    def retry(self, id: str, retries: int = 1, *, delay: timedelta = timedelta(0)) -> None:
        """Set how many attempts a job has left. With an incident, this resolves it."""
        check_count("retries", retries, minimum=1)
        due_at = self._store.time() + span_micros("delay", delay)
        with self._store.db.transaction() as transaction:
            read_job(transaction, id)
            failed = jobs.c.status == "failed"
            transaction.execute(
                jobs.update()
                .where(jobs.c.id == id)
                .values(
                    retries=retries,
                    status=sa.case((failed, "scheduled"), else_=jobs.c.status),
                    due_at=sa.case((failed, due_at), else_=jobs.c.due_at),
                )
            )
            transaction.wake()

    def _matching(self, filters: dict[str, Any]) -> builtins.list[Condition]:
        return [*matching(**filters), *([] if filters.get("kind") == "external" else [jobs.c.queue == ""])]

    def _record(self, job: JobRow) -> records.Job:
        return records.Job(
            **shared_fields(self._store, job),
            kind=job.kind,
            status=job.status,
            priority=job.priority,
            exclusive=job.exclusive,
            retries=job.retries,
            failures=job.failures,
            due_at=to_datetime(job.due_at),
            created_at=to_datetime(job.created_at),
            error_type=job.error_type,
            error=job.error,
        )


class Incidents:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest", **filters: Any
    ) -> list[records.Incident]:
        """Filters: instance_id, process, definition_id, element_id, kind, error_type."""
        return [
            self._record(job) for job in rows(self._store, matching(**filters, status="failed"), limit, after, order)
        ]

    def count(self, **filters: Any) -> int:
        return listing.count(self._store.db, jobs, matching(**filters, status="failed"))

    def get(self, id: str) -> records.Incident:
        job = read_job(self._store.db, id, "incident")
        if job.status != "failed":
            raise NotFound(f"job {id} has no incident")
        return self._record(job)

    def retry(self, id: str, retries: int = 1) -> None:
        """Give the incident's job more attempts, starting now."""
        Jobs(self._store).retry(self.get(id).job_id, retries)

    def _record(self, job: JobRow) -> records.Incident:
        return records.Incident(
            **shared_fields(self._store, job),
            job_id=job.id,
            kind=job.kind,
            error_type=job.error_type,
            message=job.error or "",
            traceback=job.traceback,
            created_at=to_datetime(job.due_at),
        )
