"""Finding and grouping jobs. Incidents and external tasks are jobs too."""

from collections.abc import Sequence
from typing import Any, TypedDict

import sqlalchemy as sa

from bpmnkit.checks import check_key
from bpmnkit.errors import NotFound
from bpmnkit.persistence import listing
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.sql import found_by
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, job_is, jobs
from bpmnkit.persistence.wait_rows import READ_JOB, JobRow
from bpmnkit.services.instance_search import of_instance

STATUSES = ("ready", "scheduled", "leased", "suspended", "failed")


class _Filters(TypedDict, total=False):
    """A filter that is None is left out."""

    instance_id: str | None
    process: str | None
    version: int | None
    definition_id: str | None
    element_id: str | None
    kind: str | None
    error_type: str | None
    error: str | None
    """A part of the last failure's message."""


class IncidentFilters(_Filters, total=False):
    called: bool | None
    """With `instance_id`, also those of the instances that it called."""


class JobFilters(_Filters, total=False):
    status: str | None


def read_job(db: Database, id: str, what: str = "job") -> JobRow:
    check_key(f"the {what}'s id", id, optional=False)
    for row in db.rows(READ_JOB, id):
        return JobRow(*row)
    raise NotFound(f"there is no {what} {id!r}")


def matching(**filters: Any) -> list[Condition]:
    given = listing.given("jobs", filters, JobFilters.__optional_keys__)
    conditions = listing.of_process(jobs.c.definition_id, given.pop("process", None), given.pop("version", None))
    if (status := given.pop("status", None)) is not None:
        listing.one_of("status", status, STATUSES)
        conditions.append(job_is(status))
    if (part := given.pop("error", None)) is not None:
        check_key("error", part)
        conditions.append(jobs.c.error.icontains(part, autoescape=True))
    return conditions + listing.equal(jobs, **given)


def failed(db: Database, filters: IncidentFilters) -> list[Condition]:
    given = listing.given("incidents", filters, IncidentFilters.__optional_keys__)
    theirs = of_instance(db, jobs, given.pop("instance_id", None), given.pop("called", None))
    return theirs + matching(**given, status="failed")


def rows(store: Store, conditions: list[Condition], limit: int | None, after: str | None, order: str) -> list[JobRow]:
    """The ids are chosen first, so that no traceback is read just to be sorted."""
    ids = listing.paged(sa.select(jobs.c.id).where(*conditions), jobs.c.id, limit, after, order).correlate(None)
    select = sa.select(jobs).where(found_by(jobs.c.id, ids.scalar_subquery()))
    return [JobRow(*row) for row in listing.page(store.db, select, jobs.c.id, None, None, order)]


def shared_fields(store: Store, job: JobRow) -> dict[str, Any]:
    process = store.catalog.get(store.db, job.definition_id).process.id
    return {
        "id": job.id,
        "instance_id": job.instance_id,
        "process": process,
        "definition_id": job.definition_id,
        "element_id": job.element_id,
    }


def grouped(db: Database, conditions: list[Condition], by: Sequence[str], *totals: Any) -> Sequence[Any]:
    """By process, element and the named columns, each with its `count`; the largest group first."""
    process = sa.select(definitions.c.process).where(definitions.c.id == jobs.c.definition_id).scalar_subquery()
    keys = (process.label("process"), jobs.c.element_id, *(jobs.c[name] for name in by))
    count = sa.func.count().label("count")
    return db.select(sa.select(*keys, count, *totals).where(*conditions).group_by(*keys).order_by(count.desc(), *keys))
