"""Holding jobs back while their instance, element or definition is suspended.

Suspending parks the jobs that exist. A job that is made later is parked by the worker that takes it. Resuming wakes
all that match, and those that are suspended for another cause as well are parked again.
"""

from collections.abc import Container

import sqlalchemy as sa

from bpmnkit.jobs.queue import HELD
from bpmnkit.persistence.database import Transaction
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.sql import Insert, Query, Update, param
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import definitions, job_is, jobs, suspensions
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work

_PARK = Update(
    jobs, "id", "token", where=HELD, guard=True, status=word("suspended"), lease=sa.null(), lease_until=sa.null()
)
ADD_RULE = Insert(suspensions, ignore=True)
_RULE = Query(sa.select(suspensions.c.id).where(suspensions.c.id == param("id")), "id")
_DEFINITION = Query(sa.select(definitions.c.suspended).where(definitions.c.id == param("id")), "id")
# These change nothing. They make parking and resuming take turns, so that no job stays parked after a resume.
RULE_STANDS = Update(suspensions, "id", guard=True, since=suspensions.c.since)
_DEFINITION_STANDS = Update(
    definitions, "id", where=definitions.c.suspended, guard=True, suspended=definitions.c.suspended
)


def rule_id(process: str, element_id: str) -> str:
    return f"{process} {element_id}"


def park(work: Work, job: JobRow) -> None:
    work.job_id = None
    work.add(_PARK, job.id, job.lease)


def park_by_rule(work: Work, job: JobRow, known: Container[str]) -> bool:
    id = rule_id(work.definition(job.definition_id).process.id, job.element_id)
    if id not in known or not work.db.rows(_RULE, id):
        return False
    work.add(RULE_STANDS, id)
    park(work, job)
    return True


def park_start(work: Work, job: JobRow) -> bool:
    if not work.db.rows(_DEFINITION, job.definition_id)[0][0]:
        return False
    work.add(_DEFINITION_STANDS, job.definition_id)
    park(work, job)
    return True


def park_all(transaction: Transaction, *conditions: Condition) -> int:
    waiting = jobs.c.status.in_([word("ready"), word("scheduled")])
    return transaction.execute(jobs.update().where(waiting, *conditions).values(status="suspended"))


def wake_all(transaction: Transaction, *conditions: Condition) -> int:
    transaction.wake()
    return transaction.execute(jobs.update().where(job_is("suspended"), *conditions).values(status="scheduled"))
