"""/external-task/fetchAndLock"""

from asyncio import Future, wrap_future
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from bpmnkit import InvalidInput, Topic
from bpmnkit.records import ExternalTask
from bpmnkit.server.camunda.external_search import task_form
from bpmnkit.server.camunda.forms import Count, Duration, Parameters, Unsupported, span
from bpmnkit.server.camunda.polling import wait_for_tasks
from bpmnkit.server.camunda.variables import typed_values
from bpmnkit.server.routing import OperatorRoute, reply
from bpmnkit.server.site import site_of
from bpmnkit.services.external import MOST_FETCHED

router = APIRouter(route_class=OperatorRoute, prefix="/external-task")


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


class Fetch(Parameters):
    worker_id: str
    max_tasks: Count
    topics: list[Subscription] = Field(default=[], max_length=1000)
    async_response_timeout: Annotated[int, Field(ge=0, le=1_800_000)] = 0
    use_priority: bool = False  # without it any order is right, and so is ours
    sorting: tuple[Sorting, ...] = ()


@router.post("/fetchAndLock")
async def fetch_and_lock(request: Request, body: Fetch) -> Response:
    if body.sorting and not body.use_priority:
        raise InvalidInput("sorting needs usePriority: tasks come by priority first, and then by age")
    external, topics = site_of(request).engine.external, [wish.topic() for wish in body.topics]

    def fetch() -> Future[list[ExternalTask]]:
        return wrap_future(external.fetch_soon(body.worker_id, topics, limit=min(body.max_tasks, MOST_FETCHED)))

    found = await fetch()
    if not found and body.async_response_timeout and body.max_tasks:
        found = await wait_for_tasks(request, topics, body.async_response_timeout / 1000, fetch)
    wishes = {wish.topic_name: wish for wish in body.topics}
    return reply([_locked(task, wishes[task.topic]) for task in found])


def _locked(task: ExternalTask, wish: Subscription) -> dict[str, Any]:
    return task_form(task) | {
        "errorDetails": task.error_details,
        "variables": typed_values(task.variables, wish.deserialize_values),
        "extensionProperties": task.properties if wish.include_extension_properties else {},
    }
