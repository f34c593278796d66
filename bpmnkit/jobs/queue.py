"""The jobs table as a queue: what is due, claiming it under a lease, and giving it back.

A job is `scheduled` until it is due and only then `ready`, so the claim's index holds nothing that it must skip.
"""

import secrets
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import json

from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.database import Database, Transaction
from bpmnkit.persistence.inbox_rows import NEXT_LOOK
from bpmnkit.persistence.instance_rows import SNAPSHOT
from bpmnkit.persistence.sql import Delete, Query, Update, among, database_time, found_by, param, probe
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import READY, definitions, instances, job_is, jobs, suspensions
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.runtime.state import Snapshot

SUSPECT_LAPSES = 2  # a job whose lease ran out this often may be what kills its workers, so they take one at a time
FATAL_LAPSES = 5
_PROMOTED_AT_ONCE = 5000

_j, _sibling = jobs.c, jobs.alias("sibling").c
_NOW, _LIMIT = param("now", sa.BigInteger), param("limit", sa.Integer)
_UNLEASED: dict[str, Any] = {"lease": sa.null(), "lease_until": sa.null()}
HELD = _j.lease.is_not_distinct_from(param("token"))  # an external task may be completed without a lock

FINISH = Delete(jobs, "id", "token", where=HELD, guard=True)
_LEASE = Update(jobs, "id", "lease", "lease_until", status=word("leased"))
_RENEW = Update(jobs, "id", "token", "lease_until", where=HELD)
_RELEASE = Update(jobs, "id", "token", where=HELD, status=word("ready"), **_UNLEASED).waking()
_LEASES = Query(sa.select(_j.id, _j.lease).where(among(_j.id, param("ids"))), "ids")


def _ids(select: sa.Select[Any]) -> sa.ColumnElement[bool]:
    """The rows of a query that nobody else is changing. Materialised, since a limit must be applied once."""
    chosen = select.with_for_update(skip_locked=True).cte("chosen", nesting=True).prefix_with("MATERIALIZED")
    return found_by(_j.id, sa.select(chosen.c.id).scalar_subquery())


def _busy(instance_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Whether an exclusive job of the instance is leased."""
    leased = (_sibling.instance_id == instance_id, _sibling.status == word("leased"), _sibling.exclusive)
    return probe(_sibling.id, *leased)


_DUE = sa.select(_j.id).where(job_is("scheduled"), _j.due_at <= _NOW).order_by(_j.due_at).limit(_PROMOTED_AT_ONCE)
_PROMOTE = Query(jobs.update().where(_ids(_DUE)).values(status=word("ready")).returning(_j.id), "now")
_LAPSED = sa.select(_j.id).where(job_is("leased"), _j.lease_until < database_time())
_ANY_LAPSED = Query(_LAPSED.limit(1))
_REAP = Query(
    jobs.update().where(_ids(_LAPSED)).values(status=word("ready"), lapses=_j.lapses + 1, **_UNLEASED).returning(_j.id)
)
_PEEK = Query(
    sa.select(
        database_time(),
        sa.select(_j.due_at).where(job_is("scheduled")).order_by(_j.due_at).limit(1).scalar_subquery(),
        NEXT_LOOK,
        sa.select(sa.func.count()).select_from(suspensions).scalar_subquery(),
    )
)
_SUSPENSIONS = Query(sa.select(suspensions.c.id))
_STILL_BUSY = Query(sa.select(instances.c.id).where(among(instances.c.id, param("ids")), _busy(instances.c.id)), "ids")
_LOCK_INSTANCES = Query(
    sa.select(*SNAPSHOT).where(among(instances.c.id, param("ids"))).with_for_update(skip_locked=True, of=instances),
    "ids",
)


class Outlook(NamedTuple):
    database_time: int
    next_due: int | None
    next_sweep: int | None  # of the inbox
    suspensions: frozenset[str]


def look(db: Database) -> Outlook:
    ((now, next_due, next_sweep, suspended),) = db.rows(_PEEK)
    return Outlook(now, next_due, next_sweep, frozenset(id for (id,) in (db.rows(_SUSPENSIONS) if suspended else ())))


def survey(db: Database, now: int) -> Outlook:
    """Make what has fallen due ready, and look ahead."""
    outlook = look(db)
    if outlook.next_due is None or outlook.next_due > now:
        return outlook
    with db.transaction() as transaction:
        transaction.rows(_PROMOTE, now)
    return look(db)


def reap(db: Database) -> None:
    """Make the jobs whose leases have run out ready again."""
    if db.rows(_ANY_LAPSED):
        with db.transaction() as transaction:
            transaction.rows(_REAP)


def new_token() -> str:
    return secrets.token_hex(8)


class Selection:
    """The jobs that one worker takes."""

    def __init__(self, processes: Collection[str] | None = None, priorities: range | None = None) -> None:
        if isinstance(processes, str):
            raise InvalidInput(f"processes must be a list of ids, such as [{processes!r}]")
        if priorities is not None and not (isinstance(priorities, range) and priorities.step == 1):
            raise InvalidInput(f"priorities must be a range such as range(10, 100), not {priorities!r}")
        self.processes = None if processes is None else frozenset(processes)
        self.priorities = priorities
        conditions, self._parameters = [READY, _j.queue == param("queue")], []
        if processes is not None:
            ids = sa.select(definitions.c.id).where(among(definitions.c.process, param("processes")))
            conditions.append(found_by(_j.definition_id, ids.scalar_subquery()))
            self._parameters.append(json.encode(sorted(processes)).decode())
        if priorities is not None:
            conditions += [_j.priority >= priorities.start, _j.priority < priorities.stop]
        names = ["processes"] * len(self._parameters)
        order = (_j.priority.desc(), _j.due_at, _j.id)
        self._top = Query(sa.select(_j.priority).where(*conditions).order_by(*order).limit(1), "queue", *names)
        free = (*conditions, _j.lapses < param("max_lapses", sa.Integer), ~(_j.exclusive & _busy(_j.instance_id)))
        free += (sa.not_(among(_j.definition_id.concat(_j.element_id), param("avoid"))),)
        candidates = (
            sa.select(jobs).where(*free).order_by(*order).limit(_LIMIT).with_for_update(skip_locked=True, of=jobs)
        )
        self._candidates = Query(candidates, "queue", "max_lapses", "avoid", "limit", *names)

    def takes(self, process: str, priority: int) -> bool:
        return (self.processes is None or process in self.processes) and (
            self.priorities is None or priority in self.priorities
        )

    def top_priority(self, db: Database, queues: Iterable[str]) -> int | None:
        """Of the ready jobs; None if there are none."""
        return max((row[0] for queue in queues for row in db.rows(self._top, queue, *self._parameters)), default=None)

    def candidates(
        self, transaction: Transaction, queues: Iterable[str], limit: int, suspects: bool, avoid: list[str]
    ) -> list[JobRow]:
        """`avoid` names elements, each as its definition's id followed by its own."""
        max_lapses = 2**31 - 1 if suspects else SUSPECT_LAPSES
        found = [
            JobRow(*row)
            for queue in queues
            for row in transaction.rows(
                self._candidates, queue, max_lapses, json.encode(avoid).decode(), limit, *self._parameters
            )
        ]
        found.sort(key=lambda job: (-job.priority, job.due_at))
        first_suspect = next((job for job in found if job.lapses >= SUSPECT_LAPSES), None)
        return [job for job in found[:limit] if job.lapses < SUSPECT_LAPSES or job is first_suspect]


def lease(transaction: Transaction, found: list[JobRow], until: int) -> list[tuple[JobRow, Snapshot | None]]:
    """Lease the candidates, with their instances' rows. All exclusive jobs of one instance go to one worker."""
    ids = json.encode(list({job.instance_id for job in found if job.instance_id})).decode()
    rows = {row[0]: Snapshot(*row) for row in transaction.rows(_LOCK_INSTANCES, ids)}
    # Another claim may have committed between our choice of jobs and our lock on their instances.
    busy = () if transaction.pool.is_sqlite else {id for (id,) in transaction.rows(_STILL_BUSY, ids)}
    taken = [job for job in found if not job.exclusive or (job.instance_id in rows and job.instance_id not in busy)]
    token = new_token()
    for job in taken:
        job.status, job.lease, job.lease_until = "leased", token, until
    if taken:
        transaction.apply({_LEASE: [(job.id, token, until) for job in taken]})
    return [(job, rows.get(job.instance_id)) for job in taken]


def renew(db: Database, held: list[JobRow], until: int) -> list[JobRow]:
    """Returns the jobs that are still ours."""
    db.write({_RENEW: [(job.id, job.lease, until) for job in held]})
    return still_held(db, held)


def still_held(db: Database, held: list[JobRow]) -> list[JobRow]:
    leases = dict(db.rows(_LEASES, json.encode([job.id for job in held]).decode()))
    return [job for job in held if leases.get(job.id) == job.lease]


def release(db: Database, held: Iterable[JobRow]) -> None:
    if rows := [(job.id, job.lease) for job in held]:
        db.write({_RELEASE: rows})
