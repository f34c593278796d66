"""Reading tasks. An end user's `Actor` goes with each call, so the engine decides what they see."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from bpmnkit import Actor, Engine
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.routing import Given, Route, reply
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import Data, PageSize, QueryTime
from bpmnkit.server.v1.task_views import TaskPage, TaskView, WorkPage, view, work_item
from bpmnkit.tasks.records import AuditRecord, Comment, Form, Task
from bpmnkit.tasks.state import SlaStatus

router = APIRouter(route_class=Route, tags=["Tasks"])

Status = Literal["pending", "claimed", "completed", "cancelled", "open", "all"]
Order = Literal["newest", "oldest", "priority", "due"]


class TaskQuery(Given):
    status: list[Status] = Field(default=["all"], description="Repeat it for several.")
    assignee: str | None = None
    unassigned: bool | None = None
    candidate_user: str | None = None
    candidate_group: list[str] | None = None
    instance_id: str | None = None
    business_key: str | None = None
    process: str | None = None
    type: list[str] | None = None
    sla_status: list[SlaStatus] | None = None
    due_after: QueryTime | None = None
    due_before: QueryTime | None = None
    order: Order = "newest"
    page: int = Field(default=1, ge=1, le=1_000_000)
    page_size: PageSize = 50


class QueueQuery(TaskQuery):
    status: list[Status] = Field(default=["open"], description="Repeat it for several.")
    order: Order = "priority"


@router.get("/tasks", response_model=TaskPage)
def list_tasks(engine: TheEngine, caller: AnyCaller, query: Annotated[TaskQuery, Query()]) -> Response:
    return _page(engine, caller.actor, query, view)


@router.get("/work-queue", response_model=WorkPage)
def work_queue(engine: TheEngine, caller: AnyCaller, query: Annotated[QueueQuery, Query()]) -> Response:
    """Open tasks by priority, each with its SLA status and what the caller may do to it."""
    return _page(engine, caller.actor, query, lambda task: work_item(engine, task, caller.actor))


def _page(engine: Engine, actor: Actor | None, query: TaskQuery, show: Callable[[Task], Any]) -> Response:
    size, filters = query.page_size, query.model_dump(exclude={"page", "page_size"}, exclude_none=True)
    found = engine.tasks.list(visible_to=actor, limit=size + 1, offset=(query.page - 1) * size, **filters)
    data = [show(task) for task in found[:size]]
    return reply({"data": data, "page": query.page, "page_size": size, "has_more": len(found) > size})


def tagged(task: Task) -> Response:
    return reply(view(task), headers={"ETag": f'"{task.version}"'})


@router.get("/tasks/{id}", response_model=TaskView)
def get_task(engine: TheEngine, caller: AnyCaller, id: str) -> Response:
    return tagged(engine.tasks.get(id, caller.actor))


@router.get("/tasks/{id}/form", response_model=Form)
def get_task_form(engine: TheEngine, caller: AnyCaller, id: str) -> Response:
    return reply(engine.tasks.form(id, caller.actor))


@router.get("/tasks/{id}/comments", response_model=Data[Comment])
def list_task_comments(engine: TheEngine, caller: AnyCaller, id: str) -> Response:
    return reply({"data": engine.tasks.comments(id, caller.actor)})


@router.get("/tasks/{id}/audit", response_model=Data[AuditRecord])
def get_task_audit(engine: TheEngine, caller: AnyCaller, id: str) -> Response:
    return reply({"data": engine.tasks.audit(id, caller.actor)})
