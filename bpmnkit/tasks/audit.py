"""The audit trail: one record for each change, written with it, and one for each denied attempt."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, json
from msgspec.structs import replace

from bpmnkit.clock import to_datetime, to_micros
from bpmnkit.errors import BpmnkitError
from bpmnkit.ids import new_id
from bpmnkit.persistence.database import Database, Joined
from bpmnkit.persistence.sql import Insert, Query, param
from bpmnkit.persistence.tables.tasks import task_audit
from bpmnkit.tasks.records import AuditRecord, moment
from bpmnkit.tasks.state import OPEN, TaskState, dump

_a = task_audit.c
ADD = Insert(task_audit)
_ADD_ONCE = Insert(task_audit, ignore=True)
# By version first, since the ids of two hosts are only as ordered as their clocks.
_READ = Query(sa.select(task_audit).where(_a.task_id == param("id")).order_by(_a.version, _a.id), "id")

_TRACKED = (
    "status", "assignee", "owner", "candidate_users", "candidate_groups", "priority", "due_at", "follow_up_at",
    "name", "type", "attributes", "definition_id", "element_id", "sla_status", "sla_due_at",
)  # fmt: skip
Standing = tuple[Any, ...]
NOTHING: Standing = (None, None, None, (), (), None, None, None, None, None, {}, None, None, None, None)


class Facts(Struct, omit_defaults=True, gc=False):
    groups: tuple[str, ...] | None = None
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    correlation_id: str | None = None
    denied: str | None = None
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    details: dict[str, Any] = {}


class Note(Struct, gc=False):
    """A record that waits for its step to commit."""

    action: str
    user: str | None
    facts: Facts


def standing(t: TaskState) -> Standing:
    """The values whose changes are recorded."""
    return (
        t.status, t.assignee, t.owner, t.candidate_users, t.candidate_groups, t.priority, t.due_at, t.follow_up_at,
        t.name, t.type, t.attributes, t.definition_id, t.element_id, t.sla and t.sla.status, t.sla and t.sla.due_at,
    )  # fmt: skip


def compare(facts: Facts, before: Standing, after: Standing) -> None:
    for name, old, new in zip(_TRACKED, before, after, strict=True):
        if old != new:
            facts.after[name] = new
            if before is not NOTHING:
                facts.before[name] = old


def row(task: TaskState, at: int, note: Note) -> tuple[Any, ...]:
    return task.id, new_id(), task.version, at, note.action, note.user, dump(note.facts)


def add_denial(db: Database, row: tuple[Any, ...]) -> None:
    """A refusal mostly ends the caller's own transaction, and its record must outlast that."""

    def again(connection: sa.Connection) -> None:
        with suppress(BpmnkitError):
            if not connection.invalidated:
                connection.connection.rollback()  # SQLAlchemy is about to, but SQLite's lock is needed now
            db.pool.write({_ADD_ONCE: [row]})

    db.write({_ADD_ONCE: [row]})
    if isinstance(db, Joined):
        sa.event.listen(db.connection, "rollback", again, once=True)


def replay(task: TaskState, trail: list[AuditRecord]) -> None:
    """Bring a task that was made anew to where its trail ends."""
    known = {name: _stored(value) for record in trail for name, value in record.after.items()}
    if task.sla and "sla_status" in known:
        task.sla = replace(task.sla, status=known["sla_status"], due_at=known["sla_due_at"])
    for name in known.keys() - {"sla_status", "sla_due_at"}:
        setattr(task, name, known[name])
    task.created_at, task.version = to_micros(trail[0].at), trail[-1].version
    if task.status == "claimed":
        task.claimed_at = max(to_micros(record.at) for record in trail if record.after.get("status") == "claimed")
    task.delegated, task.ended_at = bool(task.owner), None if task.status in OPEN else to_micros(trail[-1].at)


def _stored(value: Any) -> Any:
    return to_micros(value) if isinstance(value, datetime) else tuple(value) if isinstance(value, list) else value


def read(db: Database, task_id: str) -> list[AuditRecord]:
    return [_record(*found) for found in db.rows(_READ, task_id)]


def _record(task_id: str, id: str, version: int, at: int, action: str, actor: str | None, text: str) -> AuditRecord:
    facts = json.decode(text)
    for side in ("before", "after"):
        facts[side] = {name: moment(v) if name.endswith("_at") else v for name, v in facts.get(side, {}).items()}
    return AuditRecord(id=id, task_id=task_id, version=version, at=to_datetime(at), action=action, actor=actor, **facts)
