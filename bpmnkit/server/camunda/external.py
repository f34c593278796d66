"""/external-task"""

import asyncio
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from bpmnkit import InvalidInput, Topic
from bpmnkit.records import ExternalTask
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.camunda.forms import Count, Listing, Milliseconds, Parameters, Unsupported, date_text, span
from bpmnkit.server.camunda.polling import wait_for_tasks
from bpmnkit.server.camunda.variables import Variables, typed_values
from bpmnkit.server.routing import OperatorRoute, reply
from bpmnkit.server.site import TheEngine, site_of

# The JavaScript client parses whatever is marked as JSON, so an empty answer must not be.
router = APIRouter(route_class=OperatorRoute, prefix="/external-task", default_response_class=Response)

_FIRST_RETRIES = 3  # what the engine gives a task. Camunda gives null, by which workers know to use their own number.
_ORDERS = {"id": "id", "createTime": "id", "taskPriority": "priority", "lockExpirationTime": "locked_until"}

Duration = Annotated[Milliseconds, Field(ge=1)]


class Subscription(Parameters):
    topic_name: str
    lock_duration: Duration
    variables: list[str] | None = None
    local_variables: bool = False
    deserialize_values: bool = False
    include_extension_properties: bool = False
    business_key: str | None = None
    process_definition_id: str | None = None
    process_definition_id_in: tuple[str, ...] = ()
    process_definition_key: str | None = None
    process_definition_key_in: tuple[str, ...] = ()
    process_definition_version_tag: str | None = None
    process_variables: dict[str, Any] = Field(default_factory=dict)
    without_tenant_id: bool = False
    tenant_id_in: Unsupported = None

    def topic(self) -> Topic:
        return Topic(
            self.topic_name,
            lock=span(self.lock_duration),
            variables=self.variables,
            local_only=self.local_variables,
            business_key=self.business_key,
            processes=_both(self.process_definition_key, self.process_definition_key_in),
            definition_ids=_both(self.process_definition_id, self.process_definition_id_in),
            version_tag=self.process_definition_version_tag,
            match=self.process_variables or None,
        )


def _both(one: str | None, several: tuple[str, ...]) -> tuple[str, ...] | None:
    return (several or None) if one is None else (one,) if not several or one in several else ()


class Sorting(Parameters):
    sort_by: Literal["createTime"]
    sort_order: Literal["asc"]


class Worker(Parameters):
    worker_id: str


class Fetch(Worker):
    max_tasks: Count
    topics: list[Subscription] = Field(default=[], max_length=1000)
    async_response_timeout: Annotated[int, Field(ge=0, le=1_800_000)] = 0
    use_priority: bool = False  # without it any order is right, and so is ours
    sorting: tuple[Sorting, ...] = ()


class Completion(Worker):
    variables: Variables | None = None
    local_variables: Variables | None = None


class Failure(Completion):
    error_message: str = ""
    error_details: str | None = None
    retries: Count = 0
    retry_timeout: Milliseconds = 0


class BpmnError(Worker):
    error_code: str
    error_message: str | None = None
    variables: Variables | None = None


class Lock(Worker):
    lock_duration: Duration


class Extension(Worker):
    new_duration: Duration


class Retries(Parameters):
    retries: Count


class TaskQuery(Listing):
    topic_name: str | None = None
    process_instance_id: str | None = None
    process_definition_id: str | None = None
    activity_id: str | None = None
    no_retries_left: bool = False


@router.post("/fetchAndLock")
async def fetch_and_lock(request: Request, body: Fetch) -> Response:
    if body.sorting and not body.use_priority:
        raise InvalidInput("sorting needs usePriority: tasks come by priority first, and then by age")
    external, topics = site_of(request).engine.external, [wish.topic() for wish in body.topics]
    fetch = partial(external.fetch_and_lock, body.worker_id, topics, limit=body.max_tasks)
    found = await run_in_threadpool(fetch)
    if not found and body.async_response_timeout and body.max_tasks:
        found = await wait_for_tasks(request, topics, body.async_response_timeout / 1000, fetch)
    wishes = {wish.topic_name: wish for wish in body.topics}
    return reply([_locked(task, wishes[task.topic]) for task in found])


@router.post("/{id}/complete", status_code=204)
async def complete(request: Request, id: str, body: Completion) -> Response:
    loop, external = asyncio.get_running_loop(), site_of(request).engine.external
    outcome = loop.create_future()

    def done(error: BaseException | None) -> None:
        loop.call_soon_threadsafe(_settle, outcome, error)

    external.complete_soon(id, body.variables, worker_id=body.worker_id, local=body.local_variables, done=done)
    await outcome
    return Response(status_code=204)


def _settle(outcome: asyncio.Future[None], error: BaseException | None) -> None:
    if not outcome.cancelled():
        outcome.set_exception(error) if error else outcome.set_result(None)


@router.post("/{id}/failure", status_code=204)
def fail(engine: TheEngine, id: str, body: Failure) -> None:
    engine.external.fail(
        id,
        body.error_message,
        details=body.error_details,
        retries=body.retries,
        retry_after=span(body.retry_timeout),
        variables=body.variables,
        local=body.local_variables,
        worker_id=body.worker_id,
    )


@router.post("/{id}/bpmnError", status_code=204)
def raise_error(engine: TheEngine, id: str, body: BpmnError) -> None:
    engine.external.raise_error(id, body.error_code, body.error_message, body.variables, worker_id=body.worker_id)


@router.post("/{id}/lock", status_code=204)
def lock(engine: TheEngine, id: str, body: Lock) -> None:
    engine.external.lock(id, body.worker_id, span(body.lock_duration))


@router.post("/{id}/extendLock", status_code=204)
def extend_lock(engine: TheEngine, id: str, body: Extension) -> None:
    engine.external.extend_lock(id, body.worker_id, span(body.new_duration))


@router.post("/{id}/unlock", status_code=204)
def unlock(engine: TheEngine, id: str) -> None:
    engine.external.unlock(id)


@router.put("/{id}/retries", status_code=204)
def set_retries(engine: TheEngine, caller: AnyCaller, id: str, body: Retries) -> None:
    engine.jobs.retry(engine.external.get(id).id, body.retries, actor=caller.name)


@router.get("")
def list_tasks(engine: TheEngine, query: Annotated[TaskQuery, Query()]) -> Response:
    find = partial(
        engine.external.list,
        topic=query.topic_name,
        instance_id=query.process_instance_id,
        definition_id=query.process_definition_id,
        element_id=query.activity_id,
        status="failed" if query.no_retries_left else None,
    )
    return reply([_task(task) for task in query.select(find, _ORDERS)])


@router.get("/{id}")
def get_task(engine: TheEngine, id: str) -> Response:
    return reply(_task(engine.external.get(id)))


@router.get("/{id}/errorDetails", response_class=PlainTextResponse)
def get_error_details(engine: TheEngine, id: str) -> str:
    return engine.external.get(id).error_details or ""


def _task(task: ExternalTask) -> dict[str, Any]:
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


def _locked(task: ExternalTask, wish: Subscription) -> dict[str, Any]:
    return _task(task) | {
        "errorDetails": task.error_details,
        "variables": typed_values(task.variables, wish.deserialize_values),
        "extensionProperties": task.properties if wish.include_extension_properties else {},
    }
