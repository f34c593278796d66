"""What `engine.tasks` and `engine.sla` return."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from bpmnkit.clock import MICROSECOND, to_datetime, to_micros
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.store import Store
from bpmnkit.records import Record, assemble
from bpmnkit.tasks.state import SlaState, SlaStatus, Status, TaskState
from bpmnkit.values import Packed, Stored, decode


class Sla(Record):
    """A task's obligation. It has its task's id."""

    task_id: str
    instance_id: str
    element_id: str
    status: SlaStatus
    started_at: datetime
    due_at: datetime | None
    """None while it is paused."""
    warn_at: datetime | None
    extension: timedelta
    paused_at: datetime | None
    warned_at: datetime | None
    breached_at: datetime | None
    level: int
    """How many levels of its escalation have been taken."""


class Task(Record):
    instance_id: str
    element_id: str
    definition_id: str
    process: str
    business_key: str | None
    type: str
    """The extension property `taskType`, or else the element's id."""
    name: str | None
    description: str | None
    form_key: str | None
    attributes: dict[str, str]
    status: Status
    suspended: bool
    version: int
    assignee: str | None
    nominee: str | None
    """The modelled assignee, to whom the task returns if it is unclaimed."""
    owner: str | None
    """Who delegated it."""
    delegated: bool
    candidate_users: tuple[str, ...]
    candidate_groups: tuple[str, ...]
    restricted: bool
    """False if the model names nobody, so that everyone is eligible."""
    by_command: bool
    priority: int
    created_at: datetime
    due_at: datetime | None
    deadline: datetime | None
    """The earlier of `due_at` and the deadline of an SLA that is running or breached."""
    follow_up_at: datetime | None
    claimed_at: datetime | None
    completed_at: datetime | None
    ended_at: datetime | None
    ended_by: str | None
    command: str | None
    cause: str | None
    """Why it was cancelled."""
    inputs: dict[str, Any]
    submitted: dict[str, Any] | None
    sla: Sla | None

    @property
    def sla_status(self) -> SlaStatus | None:
        return self.sla.status if self.sla else None


class AuditRecord(Record):
    task_id: str
    version: int
    """The task's version after the change, or when the attempt was denied."""
    at: datetime
    action: str
    actor: str | None
    """None for the application or the engine."""
    groups: tuple[str, ...] | None = None
    """None where no `Actor` was given."""
    denied: str | None = None
    """The error that the attempt got."""
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    correlation_id: str | None = None
    before: dict[str, Any] = Field(default_factory=dict)
    after: dict[str, Any] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)


class Comment(Record):
    task_id: str
    at: datetime
    author: str | None
    text: str
    evidence: tuple[str, ...]


class TaskEvent(Record):
    """Delivery is at least once, so a projection keeps the `task` with the highest version."""

    type: str
    at: datetime
    task_id: str
    task: Task | None
    """Without its inputs and what was submitted. None only in a feed's `task.removed`."""
    actor: str | None = None
    details: dict[str, Any] = Field(default_factory=dict)


class FormField(Record):
    label: str | None
    type: str
    value: Any
    choices: dict[str, str]
    constraints: dict[str, str | None]
    date_pattern: str | None
    properties: dict[str, str]


class CommandForm(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    json_schema: dict[str, Any]
    needs_reason: bool
    needs_evidence: bool


class Form(Record):
    """What a task asks for: form fields, a JSON Schema, declared outputs, or its contract's commands."""

    key: str | None
    fields: tuple[FormField, ...]
    json_schema: dict[str, Any] | None
    outputs: tuple[str, ...] | None
    commands: tuple[CommandForm, ...]


def moment(micros: int | None) -> datetime | None:
    return None if micros is None else to_datetime(micros)


def micros(at: datetime | None) -> int | None:
    return None if at is None else to_micros(at)


def task_record(store: Store, db: Database, task: TaskState, business_key: str | None, suspended: bool) -> Task:
    completed, ended_at, due_at = task.status == "completed", moment(task.ended_at), moment(task.due_at)
    fields = {
        "id": task.id,
        "instance_id": task.instance_id,
        "element_id": task.element_id,
        "definition_id": task.definition_id,
        "process": store.catalog.get(db, task.definition_id).process.id,
        "business_key": business_key,
        "type": task.type,
        "name": task.name,
        "description": task.description,
        "form_key": task.form_key,
        "attributes": task.attributes.copy(),
        "status": task.status,
        "suspended": bool(suspended),
        "version": task.version,
        "assignee": task.assignee,
        "nominee": task.nominee,
        "owner": task.owner,
        "delegated": task.delegated,
        "candidate_users": task.candidate_users,
        "candidate_groups": task.candidate_groups,
        "restricted": task.restricted,
        "by_command": task.by_command,
        "priority": task.priority,
        "created_at": to_datetime(task.created_at),
        "due_at": due_at,
        "deadline": moment(task.deadline) if task.sla else due_at,
        "follow_up_at": moment(task.follow_up_at),
        "claimed_at": moment(task.claimed_at),
        "completed_at": ended_at if completed else None,
        "ended_at": ended_at,
        "ended_by": task.ended_by,
        "command": task.outcome if completed else None,
        "cause": None if completed else task.outcome,
        "inputs": {name: _value(store, db, task, stored) for name, stored in task.inputs.items()},
        "submitted": _value(store, db, task, task.submitted),
        "sla": sla_record(task, task.sla) if task.sla else None,
    }
    return assemble(Task, fields)


def _value(store: Store, db: Database, task: TaskState, stored: Stored) -> Any:
    if type(stored) is not Packed:
        return stored
    return decode(stored.body or store.blobs.get(db, task.root_id, stored.digest).body)


def sla_record(task: TaskState, sla: SlaState) -> Sla:
    running = sla.status != "paused"
    return Sla(
        id=task.id, task_id=task.id, instance_id=task.instance_id, element_id=task.element_id, status=sla.status,
        started_at=to_datetime(task.created_at), due_at=moment(sla.due_at if running else None),
        warn_at=moment(sla.warn_at if running else None), extension=MICROSECOND * sla.extension,
        paused_at=moment(sla.paused_at), warned_at=moment(sla.warned_at), breached_at=moment(sla.breached_at),
        level=sla.level,
    )  # fmt: skip
