"""Starting instances, looking at them, and operating on them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from bpmnkit import Forbidden
from bpmnkit.records import HistoryEvent, Instance, Migration, Operation, Wait
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.routing import Given, OperatorRoute, Route, optional, reply
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import (
    UNREPEATABLE,
    Count,
    Data,
    IdempotencyKey,
    Page,
    Paging,
    QueryTime,
    Variables,
    Why,
    page,
)

router = APIRouter(route_class=OperatorRoute, tags=["Instances"])
for_users = APIRouter(route_class=Route, tags=["Instances"])


class Start(Given):
    process: str
    variables: Variables | None = None
    business_key: str | None = None
    version: Count | None = None
    before: tuple[str, ...] = ()


class InstanceQuery(Paging):
    process: str | None = None
    version: Count | None = None
    definition_id: str | None = None
    status: Literal["active", "completed", "cancelled"] | None = None
    business_key: str | None = None
    parent_id: str | None = None
    root_id: str | None = None
    suspended: bool | None = None
    element_id: str | None = Field(default=None, description="A token is there now.")
    incident: bool | None = None
    started_after: QueryTime | None = None
    started_before: QueryTime | None = None
    ended_after: QueryTime | None = None
    ended_before: QueryTime | None = None


class HistoryQuery(Paging):
    instance_id: str | None = None
    called: bool = Field(default=False, description="Also of the instances that it called.")
    type: str | None = None
    element_id: str | None = None
    order: Literal["newest", "oldest"] = "oldest"


class Values(Given):
    variables: Variables


class Trigger(Given):
    element_id: str
    variables: Variables | None = None


class Setting(Values, Why):
    element_id: str | None = None


class Modification(Why):
    cancel: tuple[str, ...] = ()
    start_before: tuple[str, ...] = ()
    variables: Variables | None = None


class MigrationPlan(Why):
    ids: list[str]
    to_version: Count | None = None
    mapping: dict[str, str] | None = None
    dry_run: bool = False


@for_users.post("/instances", status_code=201, response_model=Instance)
def start_instance(
    engine: TheEngine, caller: AnyCaller, body: Start, idempotency_key: IdempotencyKey = None
) -> Response:
    """A user starts only the processes that their token names, in the latest version and at the start event."""
    if not caller.can_start(body.process):
        raise Forbidden(f"this token does not allow starting {body.process!r}")
    if caller.actor and (body.before or body.version):
        raise Forbidden("before and version need an operator's API key")
    user = caller.actor.id if caller.actor else None
    if user and idempotency_key:  # or a user who guessed another's key would be shown that instance
        idempotency_key = f"{user}\n{idempotency_key}"
    return reply(engine.start(**dict(body), started_by=user, idempotency_key=idempotency_key), 201)


@router.get("/instances", response_model=Page[Instance])
def list_instances(engine: TheEngine, query: Annotated[InstanceQuery, Query()]) -> Response:
    return page(engine.instances.list, query)


@router.get("/instances/{id}")
def get_instance(engine: TheEngine, id: str) -> Instance:
    return engine.instances.get(id)


@router.get("/instances/{id}/variables", response_model=Values)
def get_variables(engine: TheEngine, id: str) -> Response:
    return reply({"variables": engine.instances.variables(id)})


@router.patch("/instances/{id}/variables", status_code=204)
def set_variables(engine: TheEngine, caller: AnyCaller, id: str, body: Setting) -> None:
    engine.instances.set_variables(id, **body.by(caller))


@router.get("/instances/{id}/waits", response_model=Data[Wait])
def list_waits(engine: TheEngine, id: str) -> Response:
    return reply({"data": engine.instances.waits(id)})


@router.post("/instances/{id}/trigger", dependencies=UNREPEATABLE)
def trigger_instance(engine: TheEngine, id: str, body: Trigger) -> Instance:
    engine.instances.trigger(id, body.element_id, body.variables)
    return engine.instances.get(id)


@router.post("/instances/{id}/modify", dependencies=UNREPEATABLE)
def modify_instance(engine: TheEngine, caller: AnyCaller, id: str, body: Modification) -> Instance:
    return engine.instances.modify(id, **body.by(caller))


@router.post("/instances/{id}/cancel")
def cancel_instance(engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Why, optional(Why)]) -> Instance:
    engine.instances.cancel(id, **body.by(caller))
    return engine.instances.get(id)


@router.post("/instances/{id}/suspend")
def suspend_instance(engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Why, optional(Why)]) -> Instance:
    engine.instances.suspend(id, **body.by(caller))
    return engine.instances.get(id)


@router.post("/instances/{id}/resume")
def resume_instance(engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Why, optional(Why)]) -> Instance:
    engine.instances.resume(id, **body.by(caller))
    return engine.instances.get(id)


@router.post("/migrations")
def migrate_instances(engine: TheEngine, caller: AnyCaller, body: MigrationPlan) -> Migration:
    return engine.instances.migrate(**body.by(caller))


@router.get("/history", response_model=Page[HistoryEvent])
def list_history(engine: TheEngine, query: Annotated[HistoryQuery, Query()]) -> Response:
    return page(engine.history.list, query)


@router.get("/history/operations", response_model=Page[Operation])
def list_operations(engine: TheEngine, query: Annotated[Paging, Query()]) -> Response:
    """Operators' acts that concern no single instance."""
    return page(engine.history.operations, query)
