"""Fetching and locking external tasks by topic."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import json

from bpmnkit.checks import check_key, span_micros
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.jobs import queue, suspension
from bpmnkit.model import MISSING
from bpmnkit.persistence.correlations import comparable
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.instance_rows import SNAPSHOT
from bpmnkit.persistence.sql import Query, Update, among, found_by, looked_up, param, unindexed
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import READY, definitions, instances, jobs
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work, merge
from bpmnkit.runtime.state import Execution, Snapshot
from bpmnkit.runtime.step import Stale
from bpmnkit.values import pack

T = TypeVar("T")

LOCK_TASK = Update(jobs, "id", "token", "lease", "due_at", where=queue.HELD, guard=True, status=word("scheduled"))
_WIDTH = len(jobs.c)
_FIRST_LOOK = 100
_WITH_INSTANCE = sa.select(jobs, *SNAPSHOT).join(instances, looked_up(instances.c.id, jobs.c.instance_id))
_READ = Query(_WITH_INSTANCE.where(jobs.c.id == param("id"), jobs.c.queue != word("")), "id")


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
    match: Mapping[str, Any] | None = None
    """Values that the task's variables must all have. No index helps, so each waiting task of the topic is read."""

    def __post_init__(self) -> None:
        check_key("business_key", self.business_key)
        check_key("version_tag", self.version_tag)
        for name in (*(self.processes or ()), *(self.definition_ids or ())):
            check_key("a process or definition", name, optional=False)
        check_key("a topic", self.name, optional=False)
        if not self.name:
            raise InvalidInput("a topic needs a name")


_Task = tuple[JobRow, Snapshot, Topic]


def read_task(db: Database, id: str) -> tuple[JobRow, Snapshot]:
    """An external task and its instance, in one query."""
    check_key("the external task's id", id, optional=False)
    for row in db.rows(_READ, id):
        return JobRow(*row[:_WIDTH]), Snapshot(*row[_WIDTH:])
    raise NotFound(f"there is no external task {id!r}")


def fetch(
    store: Store, worker_id: str, topics: Sequence[Topic], limit: int, lock: timedelta
) -> list[tuple[JobRow, dict[str, Any]]]:
    """The tasks that are now locked, each with its business key, variables and properties."""
    while True:
        try:
            locked, parked = _lock(store, worker_id, topics, limit, lock)
        except Stale:
            continue
        details = [(job, _read(store, job, row, partial(_details, topic))) for job, row, topic in locked]
        if locked or not parked:
            return [(job, found) for job, found in details if found]


def _lock(
    store: Store, worker_id: str, topics: Sequence[Topic], limit: int, lock: timedelta
) -> tuple[list[_Task], bool]:
    """The tasks that were locked, and whether others were parked instead."""
    work, outlook, locked = Work(store), queue.survey(store.db, store.time()), []
    wanted = [(topic, list(islice(_matching(store, topic), limit)) if topic.match else None) for topic in topics]
    with store.db.transaction() as transaction:
        work.db = transaction
        chosen = _most_urgent(transaction, wanted, limit)
        for job, row, topic in chosen:
            if not _parked(work, job, row, outlook.suspensions):
                due_at = work.at + span_micros("lock", topic.lock or lock)
                work.add(LOCK_TASK, job.id, job.lease, worker_id, due_at)
                job.status, job.lease, job.due_at = "scheduled", worker_id, due_at
                locked.append((job, row, topic))
        if chosen:
            work.seal()
            transaction.apply(merge([work]))
    return locked, len(locked) < len(chosen)


def _most_urgent(db: Database, wanted: list[tuple[Topic, list[str] | None]], limit: int) -> list[_Task]:
    found = {job.id: (job, row, topic) for topic, ids in wanted for job, row in _ready(db, topic, limit, ids)}
    return sorted(found.values(), key=lambda task: (-task[0].priority, task[0].due_at, task[0].id))[:limit]


def _parked(work: Work, job: JobRow, row: Snapshot, suspensions: frozenset[str]) -> bool:
    if not row.suspended:
        return bool(suspensions) and suspension.park_by_rule(work, job, suspensions)
    work.versions[row.root_id] = row.version  # so that this loses to a resume
    suspension.park(work, job)
    return True


def _matching(store: Store, topic: Topic) -> Iterator[str]:
    """The ids of the tasks whose variables match, found before the write lock is taken."""
    wanted = {name: comparable(pack(name, value, store.settings.limits)) for name, value in (topic.match or {}).items()}

    def matches(_: Work, execution: Execution) -> bool:
        values = ((execution.lookup(name), text) for name, text in wanted.items())
        return all(value is not MISSING and comparable(value) == text for value, text in values)

    seen, reach = set(), _FIRST_LOOK
    while True:
        for job, row in (ready := _ready(store.db, topic, reach)):
            if job.id not in seen and _read(store, job, row, matches):
                yield job.id
            seen.add(job.id)
        if len(ready) < reach:
            return
        reach *= 10


def _ready(db: Database, topic: Topic, limit: int, ids: list[str] | None = None) -> list[tuple[JobRow, Snapshot]]:
    lists = {"processes": topic.processes, "definition_ids": topic.definition_ids, "ids": ids}
    given = {"business_key": topic.business_key, "version_tag": topic.version_tag}
    given |= {name: json.encode(list(values)).decode() for name, values in lists.items() if values is not None}
    given = {name: value for name, value in given.items() if value is not None}
    rows = db.rows(_query(tuple(given)), topic.name, limit, *given.values())
    return [(JobRow(*row[:_WIDTH]), Snapshot(*row[_WIDTH:])) for row in rows]


@cache
def _query(given: tuple[str, ...]) -> Query:
    def defined(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        return found_by(jobs.c.definition_id, sa.select(definitions.c.id).where(condition).scalar_subquery())

    keyed = instances.alias("keyed").c
    of_key = sa.select(keyed.id).where(keyed.business_key == param("business_key")).scalar_subquery()
    filters = {
        "business_key": found_by(jobs.c.instance_id, of_key),
        "version_tag": defined(definitions.c.version_tag == param("version_tag")),
        "processes": defined(among(definitions.c.process, param("processes"))),
        "definition_ids": among(jobs.c.definition_id, param("definition_ids")),
        "ids": among(jobs.c.id, param("ids")),
    }
    waiting = READY & (jobs.c.queue == param("topic"))
    narrower = "ids" in given or "business_key" in given
    select = (
        _WITH_INSTANCE.where(unindexed(waiting) if narrower else waiting, *(filters[name] for name in given))
        .order_by(jobs.c.priority.desc(), jobs.c.due_at, jobs.c.id)
        .limit(param("limit", sa.Integer))
        .with_for_update(skip_locked=True, of=jobs)
    )
    return Query(select, "topic", "limit", *given)


def _read(store: Store, job: JobRow, row: Snapshot, look: Callable[[Work, Execution], T]) -> T | None:
    """Look at where a task waits. None if it has been cancelled since."""

    def read(work: Work, row: Snapshot | None = None) -> T | None:
        found = work.find(work.adopt(row) if row else work.instance(job.instance_id or ""), job.segment, job.id)
        return None if found is None else look(work, found[0])

    try:
        return read(Work(store), row)
    except Stale:
        return store.read(read)
    except NotFound:
        return None


def _details(topic: Topic, work: Work, execution: Execution) -> dict[str, Any]:
    visible = execution.variables if topic.local_only else execution.visible()
    names = visible if topic.variables is None else [name for name in topic.variables if name in visible]
    return {
        "business_key": execution.instance.business_key,
        "variables": {name: work.fresh(execution.instance, visible[name]) for name in names},
        "properties": execution.element.properties,
    }
