"""What is stored of a task. These are JSON arrays in the store, so a new field goes last and has a default."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal, Protocol

from msgspec import Struct, json

from bpmnkit.checks import storable
from bpmnkit.tasks.calendars import Calendar
from bpmnkit.values import Stored

Status = Literal["pending", "claimed", "completed", "cancelled"]
SlaStatus = Literal["active", "paused", "satisfied", "breached", "waived", "cancelled"]

OPEN: tuple[Status, ...] = ("pending", "claimed")
ANYONE = "anyone"


class Level(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One step of an escalation, taken once, when so much working time has passed `after` the breach."""

    after: timedelta = timedelta(0)
    notify: Sequence[str] = ()
    """Recipients for the `task.sla_escalated` event."""
    priority: int | None = None
    """What to raise the task's priority to."""
    add_group: str | None = None
    reassign: str | None = None
    message: str | None = None
    """The name of a message for the task's instance."""


class Terms(Struct, frozen=True, array_like=True):
    """What an SLA promises. Each task has a copy, so that any worker can enforce it."""

    within: int
    warn_before: int | None
    calendar: Calendar | None
    levels: tuple[Level, ...] = ()


class SlaState(Struct, frozen=True, array_like=True):
    terms: Terms
    status: SlaStatus = "active"
    due_at: int = 0  # while it is paused, as of the pause
    warn_at: int | None = None
    extension: int = 0
    pauses: tuple[tuple[int, int], ...] = ()
    paused_at: int | None = None
    warned_at: int | None = None
    breached_at: int | None = None
    level: int = 0  # how many have been taken


class TaskState(Struct, array_like=True, omit_defaults=True, gc=False):
    """Its values never change in place, so a shallow copy is a snapshot."""

    id: str
    instance_id: str
    root_id: str
    segment: str
    definition_id: str
    element_id: str
    created_at: int
    restricted: bool
    inputs: dict[str, Stored]
    type: str = ""
    version: int = 0
    status: Status = "pending"
    name: str | None = None
    description: str | None = None
    form_key: str | None = None
    attributes: dict[str, str] = {}
    assignee: str | None = None
    nominee: str | None = None  # the modelled assignee, to whom an unclaimed task returns
    owner: str | None = None
    delegated: bool = False
    candidate_users: tuple[str, ...] = ()
    candidate_groups: tuple[str, ...] = ()
    priority: int = 50
    due_at: int | None = None
    follow_up_at: int | None = None
    claimed_at: int | None = None
    ended_at: int | None = None
    ended_by: str | None = None
    submitted: Stored = None
    outcome: str | None = None  # the command that completed it, or why it was cancelled
    by_command: bool = False  # so that a program which lacks the contract cannot complete it either
    sla: SlaState | None = None
    overdue_event_at: int | None = None
    timer: tuple[str, int] | None = None  # the id and due time of the one job that serves all its deadlines
    incident_id: str | None = None

    @property
    def deadline(self) -> int | None:
        """The earlier of its due time and the deadline of an SLA that is running or breached."""
        if self.sla and self.sla.status in ("active", "breached"):
            return self.sla.due_at if self.due_at is None else min(self.due_at, self.sla.due_at)
        return self.due_at


load = json.Decoder(TaskState).decode


def dump(value: object) -> str:
    return json.encode(value).decode()


class Assignment(Protocol):
    """What a stored task and its public record share."""

    @property
    def restricted(self) -> bool: ...
    @property
    def assignee(self) -> str | None: ...
    @property
    def nominee(self) -> str | None: ...
    @property
    def owner(self) -> str | None: ...
    @property
    def candidate_users(self) -> tuple[str, ...]: ...
    @property
    def candidate_groups(self) -> tuple[str, ...]: ...


def audience(task: Assignment) -> list[str]:
    """The roles that make someone eligible. Lists test the same words in SQL that single calls test in Python."""
    roles = []
    for group in task.candidate_groups:
        roles.append(f"group:{group}")
    for user in task.candidate_users:
        roles.append(f"user:{user}")
    if task.assignee:
        roles.append(f"assignee:{task.assignee}")
    if task.owner or task.nominee:
        roles += [f"owner:{user}" for user in (task.owner, task.nominee) if user]
    return roles if task.restricted else [*roles, ANYONE]


def personal_roles(user: str) -> list[str]:
    return [f"assignee:{user}", f"owner:{user}", f"user:{user}"]


def roles_of(user: str, groups: Sequence[str]) -> list[str]:
    return [*personal_roles(user), ANYONE] + [f"group:{group}" for group in groups]


def as_text(value: object) -> str:
    """Attributes are text, so that both databases and Python compare them alike. An absent one is empty."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else storable(str(value).strip())


def attributes_of(values: Mapping[str, object]) -> dict[str, str]:
    return {name: text for name, value in values.items() if (text := as_text(value))}
