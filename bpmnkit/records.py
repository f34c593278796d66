"""What the API returns."""

from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from bpmnkit.errors import Problem


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Record(Frozen):
    id: str


R = TypeVar("R", bound=Record)
_set = object.__setattr__  # records are frozen


def assemble(kind: type[R], fields: dict[str, Any]) -> R:
    """A record of all its fields, in order and of the right types. It is `model_construct`, at a tenth of the cost."""
    record = object.__new__(kind)
    _set(record, "__dict__", fields)
    _set(record, "__pydantic_fields_set__", _names(kind))
    _set(record, "__pydantic_extra__", None)
    _set(record, "__pydantic_private__", None)
    return record


@cache
def _names(kind: type[Record]) -> set[str]:
    kind.model_rebuild()  # validating would have done this, and serializers count on it
    return set(kind.model_fields)


class Definition(Record):
    """One version of a process."""

    process: str
    version: int
    name: str | None
    version_tag: str | None
    deployment_id: str
    file: str
    suspended: bool
    deployed_at: datetime


class Usage(Record):
    """How many active instances and incidents a definition has."""

    process: str
    version: int
    instances: int
    incidents: int


class Activity(Record):
    """Where a definition's active instances are: the counts by element id."""

    instances: int
    tokens: dict[str, int]
    incidents: dict[str, int]


class Deployment(Record):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    definitions: tuple[Definition, ...]
    changed: bool
    """False if all of it was deployed already."""
    warnings: tuple[Problem, ...]


class Instance(Record):
    process: str
    version: int
    definition_id: str
    business_key: str | None
    status: Literal["active", "completed", "cancelled"]
    suspended: bool
    parent_id: str | None
    root_id: str
    started_by: str | None
    started_at: datetime
    ended_at: datetime | None

    def _repr_svg_(self) -> str | None:
        """In Jupyter, an instance shows as its diagram, with its path and its tokens."""
        return import_module("bpmnkit.diagram.instances").draw_record(self)  # type: ignore[no-any-return]


class Wait(Record):
    """Something that an instance waits for. The id is that of the job or the task, where it is one."""

    instance_id: str
    element_id: str
    kind: str
    """async-before, async-after, timer, external, task, message, signal, conditional, receive, call and the like."""
    name: str | None
    """A message's or signal's name, a topic, or a called instance's id."""
    due_at: datetime | None


class Migration(Frozen):
    """The ids of the instances, by what became of them."""

    dry_run: bool
    migrated: tuple[str, ...]
    """In a dry run, those that can be."""
    skipped: tuple[str, ...]
    """They have ended, or are at that version already."""
    problems: dict[str, tuple[str, ...]]
    """Those that stay as they were, each with its causes."""


class Job(Record):
    kind: str
    status: Literal["ready", "scheduled", "leased", "suspended", "failed"]
    instance_id: str | None
    process: str
    definition_id: str
    element_id: str
    priority: int
    exclusive: bool
    retries: int
    """Attempts left."""
    failures: int
    due_at: datetime
    created_at: datetime
    error_type: str | None
    error: str | None


class JobGroup(Frozen):
    process: str
    element_id: str
    kind: str
    status: str
    error_type: str | None
    """Of the last attempt, if one has failed."""
    count: int
    due_at: datetime
    """The earliest."""


class Suspension(Frozen):
    """An element whose jobs are held back, in all versions of its process."""

    process: str
    element_id: str
    since: datetime


class Incident(Record):
    """A job that has no attempts left. It has its job's id, and lasts until the job is retried or its element ends."""

    job_id: str
    kind: str
    instance_id: str | None
    business_key: str | None
    process: str
    definition_id: str
    element_id: str
    error_type: str | None
    message: str
    traceback: str | None
    created_at: datetime


class IncidentGroup(Record):
    """The incidents at one element with one type of error. `id` and `message` are those of one of them."""

    process: str
    element_id: str
    error_type: str | None
    message: str
    count: int
    first_at: datetime
    last_at: datetime


class HistoryEvent(Record):
    instance_id: str
    type: str
    """entered, completed, cancelled, taken, set, removed, ended, failed or operation."""
    element_id: str | None
    element_kind: str | None
    """As BPMN spells it, such as userTask; also process, eventSubProcess, sequenceFlow and multiInstanceBody."""
    element_name: str | None
    execution: int | None
    """Tells apart the entries into one element, within an instance."""
    name: str | None
    """A variable, a type of error, an operator's act, or why something was cancelled."""
    value: Any
    actor: str | None
    reason: str | None
    """What the operator gave for an act."""
    at: datetime


class Operation(Record):
    """An operator's act that concerns no single instance."""

    at: datetime
    actor: str | None
    action: str
    reason: str | None
    details: dict[str, Any]


class Fault(Frozen):
    """A way in which rows disagree with an instance's state."""

    instance_id: str | None
    cause: str
    repaired: bool


class ExternalTask(Record):
    topic: str
    instance_id: str
    process: str
    definition_id: str
    element_id: str
    priority: int
    retries: int
    failures: int
    error: str | None
    error_details: str | None
    worker_id: str | None
    locked_until: datetime | None
    suspended: bool
    created_at: datetime
    # Only what `fetch_and_lock` returns has the rest.
    business_key: str | None = None
    variables: dict[str, Any] = {}
    properties: dict[str, str] = {}
