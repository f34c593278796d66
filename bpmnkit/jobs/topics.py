"""Fetching and locking external tasks by topic."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import cache, partial
from typing import Any

import sqlalchemy as sa
from msgspec import json

from bpmnkit.checks import check_key, span_micros
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.jobs import queue, suspension
from bpmnkit.persistence.database import Transaction
from bpmnkit.persistence.instance_rows import SNAPSHOT
from bpmnkit.persistence.sql import Query, Update, among, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import READY, definitions, instances, jobs
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work, merge
from bpmnkit.runtime.state import Snapshot
from bpmnkit.runtime.step import Stale

LOCK_TASK = Update(jobs, "id", "token", "lease", "due_at", where=queue.HELD, guard=True, status=word("scheduled"))
_WIDTH = len(jobs.c)


@dataclass(frozen=True)
class Topic:
    """A topic to fetch from, with what to take from it."""

    name: str
    _: KW_ONLY
    lock: timedelta | None = None
    variables: Collection[str] | None = None
    """The names to fetch; all that the task can see by default."""
    local_only: bool = False
    business_key: str | None = None
    processes: Collection[str] | None = None
    definition_ids: Collection[str] | None = None
    version_tag: str | None = None

    def __post_init__(self) -> None:
        check_key("business_key", self.business_key)
        check_key("a topic", self.name, optional=False)
        if not self.name:
            raise InvalidInput("a topic needs a name")


def fetch(
    store: Store, worker_id: str, topics: Sequence[Topic], limit: int, lock: timedelta
) -> list[tuple[JobRow, dict[str, Any]]]:
    """The tasks that are now locked, each with its business key, variables and properties."""
    while True:
        try:
            locked, parked = _lock(store, worker_id, topics, limit, lock)
        except Stale:
            continue
        details = [(job, _details(store, job, row, topic)) for job, row, topic in locked]
        if locked or not parked:
            return [(job, found) for job, found in details if found]


def _lock(
    store: Store, worker_id: str, topics: Sequence[Topic], limit: int, lock: timedelta
) -> tuple[list[tuple[JobRow, Snapshot, Topic]], bool]:
    work, outlook, locked = Work(store), queue.survey(store.db, store.time()), []
    with store.db.transaction() as transaction:
        work.db = transaction
        found = {job.id: (job, row, topic) for topic in topics for job, row in _ready(transaction, topic, limit)}
        chosen = sorted(found.values(), key=lambda item: (-item[0].priority, item[0].due_at, item[0].id))[:limit]
        for job, row, topic in chosen:
            if row.suspended:
                work.versions[row.root_id] = row.version
                suspension.park(work, job)
            elif not (outlook.suspensions and suspension.park_by_rule(work, job, outlook.suspensions)):
                due_at = work.at + span_micros("lock", topic.lock or lock)
                work.add(LOCK_TASK, job.id, job.lease, worker_id, due_at)
                job.status, job.lease, job.due_at = "scheduled", worker_id, due_at
                locked.append((job, row, topic))
        if chosen:
            work.seal()
            transaction.apply(merge([work]))
    return locked, len(locked) < len(chosen)


def _ready(transaction: Transaction, topic: Topic, limit: int) -> list[tuple[JobRow, Snapshot]]:
    lists = {"processes": topic.processes, "definition_ids": topic.definition_ids}
    given = {"business_key": topic.business_key, "version_tag": topic.version_tag}
    given |= {name: json.encode(list(values)).decode() for name, values in lists.items() if values is not None}
    given = {name: value for name, value in given.items() if value is not None}
    rows = transaction.rows(_query(tuple(given)), topic.name, limit, *given.values())
    return [(JobRow(*row[:_WIDTH]), Snapshot(*row[_WIDTH:])) for row in rows]


@cache
def _query(given: tuple[str, ...]) -> Query:
    defined = sa.select(definitions.c.id)
    filters = {
        "business_key": instances.c.business_key == param("business_key"),
        "version_tag": jobs.c.definition_id.in_(defined.where(definitions.c.version_tag == param("version_tag"))),
        "processes": jobs.c.definition_id.in_(defined.where(among(definitions.c.process, param("processes")))),
        "definition_ids": among(jobs.c.definition_id, param("definition_ids")),
    }
    select = (
        sa.select(jobs, *SNAPSHOT)
        .join(instances, instances.c.id == jobs.c.instance_id)
        .where(READY, jobs.c.queue == param("topic"), *(filters[name] for name in given))
        .order_by(jobs.c.priority.desc(), jobs.c.due_at, jobs.c.id)
        .limit(param("limit", sa.Integer))
        .with_for_update(skip_locked=True, of=jobs)
    )
    return Query(select, "topic", "limit", *given)


def _details(store: Store, job: JobRow, row: Snapshot, topic: Topic) -> dict[str, Any] | None:
    """None if the task has been cancelled since."""
    try:
        return _read_details(Work(store), job, row, topic)
    except Stale:
        return store.read(partial(_read_details, job=job, row=None, topic=topic))
    except NotFound:
        return None


def _read_details(work: Work, job: JobRow, row: Snapshot | None, topic: Topic) -> dict[str, Any] | None:
    instance = work.adopt(row) if row else work.instance(job.instance_id or "")
    found = work.find(instance, job.segment, job.id)
    if found is None:
        return None
    execution = found[0]
    visible = execution.variables if topic.local_only else execution.visible()
    names = visible if topic.variables is None else [name for name in topic.variables if name in visible]
    return {
        "business_key": instance.business_key,
        "variables": {name: work.fresh(instance, visible[name]) for name in names},
        "properties": execution.element.properties,
    }
