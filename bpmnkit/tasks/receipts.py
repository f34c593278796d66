"""Idempotency keys: the first result of a request, kept so that a repeat can return it."""

from hashlib import blake2b

import sqlalchemy as sa
from msgspec import json

from bpmnkit.persistence.database import Database
from bpmnkit.persistence.sql import Insert, Query, param
from bpmnkit.persistence.tables.tasks import task_receipts
from bpmnkit.persistence.work import Work
from bpmnkit.tasks.state import TaskState, dump, load

_r = task_receipts.c
_ADD = Insert(task_receipts)
_READ = Query(sa.select(_r.request, _r.state).where(_r.task_id == param("task"), _r.id == param("id")), "task", "id")

Receipt = tuple[str, str]  # the digests of the key and of what was asked


def of(key: str, request: str) -> Receipt:
    """`request` is JSON, in which the order of keys does not count."""
    return _digest(key.encode()), _digest(json.encode(json.decode(request), order="sorted"))


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()


def find(db: Database, task_id: str, receipt: Receipt) -> tuple[bool, TaskState] | None:
    """Whether the key was first used for the same request, and with what result."""
    found = db.rows(_READ, task_id, receipt[0])
    return next(((request == receipt[1], load(state)) for request, state in found), None)


def save(work: Work, receipt: Receipt, task: TaskState) -> None:
    work.add(_ADD, task.id, *receipt, dump(task))
