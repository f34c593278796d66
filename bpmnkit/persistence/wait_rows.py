"""The rows by which waits are found: jobs and subscriptions. Each follows its wait in the same commit."""

from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa
from msgspec import Struct

from bpmnkit.persistence.sql import Delete, Insert, Query, Update, param
from bpmnkit.persistence.tables.core import jobs, subscriptions
from bpmnkit.runtime.state import Execution, Subscription, Wait
from bpmnkit.runtime.step import Closed, Opened

if TYPE_CHECKING:
    from bpmnkit.persistence.work import Work


class Keeper(Protocol):
    """Keeps the rows of some kinds of wait."""

    def open(self, work: "Work", opened: Opened) -> None: ...

    def close(self, work: "Work", closed: Closed) -> None: ...

    def move(self, work: "Work", execution: Execution, wait: Wait) -> None:
        """Follow a wait whose instance was migrated to another definition."""


class JobRow(Struct, gc=False):
    """A row of the jobs table, in the order of its columns."""

    id: str
    kind: str
    queue: str
    instance_id: str | None
    segment: str
    definition_id: str
    element_id: str
    priority: int
    due_at: int
    exclusive: bool
    retries: int
    created_at: int
    status: str = "ready"
    payload: str | None = None
    lease: str | None = None
    lease_until: int | None = None
    failures: int = 0
    lapses: int = 0
    error_type: str | None = None
    error: str | None = None
    traceback: str | None = None
    trace: str | None = None


READ_JOB = Query(sa.select(jobs).where(jobs.c.id == param("id")), "id")
ADD_JOB = Insert(jobs).waking()
ADD_LEASED_JOB = Insert(jobs)
DROP_JOB = Delete(jobs, "id")
_MOVE_JOB = Update(jobs, "id", "definition_id", "element_id", "segment")

READ_SUBSCRIPTIONS = Query(
    sa.select(*(subscriptions.c[name] for name in Subscription._fields))
    .where(subscriptions.c.kind == param("kind"), subscriptions.c.name == param("name"))
    .order_by(subscriptions.c.id),
    "kind",
    "name",
)
_ADD_SUBSCRIPTION = Insert(subscriptions)
_DROP_SUBSCRIPTION = Delete(subscriptions, "id")
_MOVE_SUBSCRIPTION = Update(subscriptions, "id", "definition_id", "element_id", "segment", "name")


class JobKeeper:
    kinds = ("async-before", "async-after", "timer", "signal-delivery", "external")

    def open(self, work: "Work", opened: Opened) -> None:
        wait, definition, execution, _ = opened
        instance_id, segment = (execution.instance.id, execution.segment) if execution else (None, "")
        external = wait.kind == "external"
        due = work.at if wait.due is None else wait.due
        work.jobs.append(
            JobRow(
                wait.id, wait.kind, wait.name or "" if external else "", instance_id, segment, definition.id,
                wait.element, wait.priority, due, wait.exclusive and not external and execution is not None,
                wait.retries, work.at, "ready" if due <= work.at else "scheduled", None if execution else wait.data,
            )
        )  # fmt: skip

    def close(self, work: "Work", closed: Closed) -> None:
        if closed.wait.id != work.job_id:
            work.add(DROP_JOB, closed.wait.id)

    def move(self, work: "Work", execution: Execution, wait: Wait) -> None:
        work.add(_MOVE_JOB, wait.id, execution.instance.definition.id, wait.element, execution.segment)


class SubscriptionKeeper:
    kinds = ("message", "signal", "receive")  # the last is a receive task that names no message

    def open(self, work: "Work", opened: Opened) -> None:
        wait, definition, execution, _ = opened
        instance_id, segment = (execution.instance.id, execution.segment) if execution else (None, "")
        name = wait.name or ""
        work.add(_ADD_SUBSCRIPTION, wait.id, instance_id, segment, definition.id, wait.element, wait.kind, name)

    def close(self, work: "Work", closed: Closed) -> None:
        work.add(_DROP_SUBSCRIPTION, closed.wait.id)

    def move(self, work: "Work", execution: Execution, wait: Wait) -> None:
        definition_id = execution.instance.definition.id
        work.add(_MOVE_SUBSCRIPTION, wait.id, definition_id, wait.element, execution.segment, wait.name or "")
