"""A task as the API shows it."""

from typing import Any

from pydantic import BaseModel, Field, create_model

from bpmnkit import Actor, Engine
from bpmnkit.server.v1.common import Variables
from bpmnkit.tasks.records import Task

_FIELDS: dict[str, Any] = {name: (it.annotation, ...) for name, it in Task.model_fields.items() if name != "inputs"}

TaskView: Any = create_model("Task", **_FIELDS, variables=(Variables, Field(description="Its declared inputs.")))
WorkItem: Any = create_model(
    "WorkItem", __base__=TaskView, sla_status=(str | None, ...), allowed_actions=(list[str], ...)
)


class Numbered(BaseModel):
    page: int
    page_size: int
    has_more: bool


class TaskPage(Numbered):
    data: list[TaskView]


class WorkPage(Numbered):
    data: list[WorkItem]


def view(task: Task) -> dict[str, Any]:
    fields = vars(task).copy()
    fields["variables"] = fields.pop("inputs")
    return fields


def work_item(engine: Engine, task: Task, actor: Actor | None) -> dict[str, Any]:
    return view(task) | {"sla_status": task.sla_status, "allowed_actions": engine.tasks.allowed_actions(task, actor)}
