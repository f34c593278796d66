"""What the API returns."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from bpmnkit.errors import Problem


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str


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


class Wait(Record):
    """Something that an instance waits for. The id is that of the job or the task, where it is one."""

    instance_id: str
    element_id: str
    kind: str
    """async-before, async-after, timer, external, task, message, signal, conditional, receive, call and the like."""
    name: str | None
    """A message's or signal's name, a topic, or a called instance's id."""
    due_at: datetime | None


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


class Incident(Record):
    """A job that has no attempts left. It has its job's id, and lasts until the job is retried or its element ends."""

    job_id: str
    kind: str
    instance_id: str | None
    process: str
    definition_id: str
    element_id: str
    error_type: str | None
    message: str
    traceback: str | None
    created_at: datetime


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
