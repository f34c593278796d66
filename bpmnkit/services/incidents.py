"""`engine.incidents`: the jobs that have no attempts left."""

import builtins
from datetime import timedelta
from typing import Unpack

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_count, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances, jobs
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.services.acts import Act, Progress, check_progress
from bpmnkit.services.job_search import IncidentFilters, failed, grouped, read_job, rows, shared_fields
from bpmnkit.services.retries import revive, revive_all
from bpmnkit.tasks.access import Who

_j = jobs.c


class Incidents:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest",
        **filters: Unpack[IncidentFilters],
    ) -> list[records.Incident]:  # fmt: skip
        return self._records(rows(self._store, failed(self._store.db, filters), limit, after, order))

    def count(self, **filters: Unpack[IncidentFilters]) -> int:
        return listing.count(self._store.db, jobs, failed(self._store.db, filters))

    def get(self, id: str) -> records.Incident:
        job = read_job(self._store.db, id, "incident")
        if job.status != "failed":
            raise NotFound(f"job {id} has no incident")
        return self._records([job])[0]

    def groups(self, **filters: Unpack[IncidentFilters]) -> builtins.list[records.IncidentGroup]:
        """Counts by element and cause, the largest first."""
        db, totals = self._store.db, (sa.func.max(_j.id), sa.func.min(_j.due_at), sa.func.max(_j.due_at))
        groups = grouped(db, failed(db, filters), ("error_type",), *totals)
        samples = sa.select(_j.id, _j.error).where(listing.any_of(_j.id, (group[4] for group in groups)))
        messages = dict(db.select(samples))
        return [
            records.IncidentGroup(
                id=id, process=process, element_id=element_id, error_type=error_type, count=count,
                message=messages.get(id) or "", first_at=to_datetime(first), last_at=to_datetime(last),
            )
            for process, element_id, error_type, count, id, first, last in groups
        ]  # fmt: skip

    def retry(self, id: str, retries: int = 1, *, actor: Who = None, reason: str | None = None) -> None:
        """Give the incident's job more attempts, starting now."""
        check_count("retries", retries, minimum=1)
        revive(self._store, {self.get(id).id: self._store.time()}, retries, Act("retry", actor, reason))

    def retry_all(
        self, *, retries: int = 1, spread: timedelta = timedelta(0), progress: Progress = None, actor: Who = None,
        reason: str | None = None, **filters: Unpack[IncidentFilters],
    ) -> int:  # fmt: skip
        """Retry all that match, oldest first and evenly over `spread`, and count them."""
        check_count("retries", retries, minimum=1)
        check_progress(progress)
        act, span = Act("retry", actor, reason), span_micros("spread", spread)
        if count := revive_all(self._store, failed(self._store.db, filters), retries, span, act, progress):
            self._store.run(lambda work: act.log(work, **filters, jobs=count, retries=retries, spread=spread))
        return count

    def _records(self, found: builtins.list[JobRow]) -> builtins.list[records.Incident]:
        theirs = listing.any_of(instances.c.id, {job.instance_id or "" for job in found})
        keys = dict(self._store.db.select(sa.select(instances.c.id, instances.c.business_key).where(theirs)))
        return [self._record(job, keys.get(job.instance_id)) for job in found]

    def _record(self, job: JobRow, business_key: str | None) -> records.Incident:
        return records.Incident(
            **shared_fields(self._store, job),
            job_id=job.id,
            business_key=business_key,
            kind=job.kind,
            error_type=job.error_type,
            message=job.error or "",
            traceback=job.traceback,
            created_at=to_datetime(job.due_at),
        )
