"""/external-task: listing and reading."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from bpmnkit import Engine
from bpmnkit.records import ExternalTask
from bpmnkit.server.camunda.forms import Listing, date_text
from bpmnkit.server.routing import OperatorRoute, reply
from bpmnkit.server.site import TheEngine

router = APIRouter(route_class=OperatorRoute, prefix="/external-task")

_FIRST_RETRIES = 3  # what the engine gives a task. Camunda gives null, by which workers know to use their own number.
_ORDERS = {"id": "id", "createTime": "id", "taskPriority": "priority", "lockExpirationTime": "locked_until"}


class TaskQuery(Listing):
    topic_name: str | None = None
    process_instance_id: str | None = None
    process_definition_id: str | None = None
    activity_id: str | None = None
    worker_id: str | None = None
    no_retries_left: bool = False
    with_retries_left: bool = False
    locked: bool = False
    not_locked: bool = False
    active: bool = False
    suspended: bool = False

    def run(self, engine: Engine) -> Sequence[ExternalTask]:
        find = partial(
            engine.external.list,
            topic=self.topic_name,
            instance_id=self.process_instance_id,
            definition_id=self.process_definition_id,
            element_id=self.activity_id,
            status="failed" if self.no_retries_left else None,
        )
        return self.select(
            find,
            _ORDERS,
            worker_id=lambda task: task.worker_id == self.worker_id,
            with_retries_left=lambda task: task.retries > 0,
            locked=lambda task: task.locked_until is not None,
            not_locked=lambda task: task.locked_until is None,
            active=lambda task: not task.suspended,
            suspended=lambda task: task.suspended,
        )


@router.get("")
def list_tasks(engine: TheEngine, query: Annotated[TaskQuery, Query()]) -> Response:
    return reply([task_form(task) for task in query.run(engine)])


@router.get("/count")
def count_tasks(engine: TheEngine, query: Annotated[TaskQuery, Query()]) -> Response:
    return reply({"count": len(query.unpaged().run(engine))})


@router.get("/{id}")
def get_task(engine: TheEngine, id: str) -> Response:
    return reply(task_form(engine.external.get(id)))


@router.get("/{id}/errorDetails", response_class=PlainTextResponse)
def get_error_details(engine: TheEngine, id: str) -> str:
    return engine.external.get(id).error_details or ""


def task_form(task: ExternalTask) -> dict[str, Any]:
    return {
        "id": task.id,
        "topicName": task.topic,
        "workerId": task.worker_id,
        "activityId": task.element_id,
        "activityInstanceId": f"{task.element_id}:{task.id}",
        "executionId": task.instance_id,
        "processInstanceId": task.instance_id,
        "processDefinitionId": task.definition_id,
        "processDefinitionKey": task.process,
        "businessKey": task.business_key,
        "priority": task.priority,
        "retries": task.retries if task.failures or task.retries != _FIRST_RETRIES else None,
        "errorMessage": task.error,
        "lockExpirationTime": date_text(task.locked_until),
        "createTime": date_text(task.created_at),
        "suspended": task.suspended,
        "tenantId": None,
    }
