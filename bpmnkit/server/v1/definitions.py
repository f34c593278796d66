"""Deploying models, and reading what is deployed."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from bpmnkit import InvalidInput
from bpmnkit.records import Activity, Definition
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.routing import OperatorRoute, download, optional, reply, unsupported, uploads
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import Count, Page, Paging, Why, page

router = APIRouter(route_class=OperatorRoute, tags=["Definitions"])

_FILE = {"type": "string", "format": "binary"}
_MODELS = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": {"type": "array", "items": _FILE}}}
        },
        "application/xml": {"schema": _FILE},
    },
}


class Deployment(BaseModel):
    id: str
    definitions: list[Definition]
    changed: bool
    warnings: list[dict[str, Any]]


class DefinitionQuery(Paging):
    process: str | None = None
    version: Count | None = None
    latest: bool = False


class Suspension(Why):
    version: Count | None = None
    instances: bool = False


@router.post(
    "/deployments",
    status_code=201,
    response_model=Deployment,
    responses={200: {"model": Deployment, "description": "All of it was deployed already"}},
    openapi_extra={"requestBody": _MODELS},
)
async def deploy(request: Request, engine: TheEngine) -> Response:
    """Deploy the files of a form together, or the one model that is the body."""
    deployment = await run_in_threadpool(engine.deploy, *await _models(request))
    return reply(deployment, 201 if deployment.changed else 200)


async def _models(request: Request) -> list[tuple[str, bytes]]:
    media_type = request.headers.get("content-type", "").lower()
    if media_type.startswith("application/x-www-form-urlencoded"):  # curl's default, with which -d drops line ends
        raise InvalidInput("send a model with -F file=@order.bpmn, or with its own Content-Type")
    if not media_type.startswith("multipart/"):
        return [("<body>", await request.body())]
    files, fields = await uploads(request)
    if fields:
        raise unsupported("body", *fields)
    return files


@router.get("/definitions", response_model=Page[Definition])
def list_definitions(engine: TheEngine, query: Annotated[DefinitionQuery, Query()]) -> Response:
    return page(engine.definitions.list, query)


@router.get("/definitions/{id}")
def get_definition(engine: TheEngine, id: str) -> Definition:
    """A process's id means its latest version."""
    return engine.definitions.get(id)


@router.get("/definitions/{id}/source", response_class=Response)
def get_definition_source(engine: TheEngine, id: str) -> Response:
    definition = engine.definitions.get(id)
    return download(definition.file, engine.definitions.source(definition.id))


@router.get("/definitions/{id}/activity")
def get_definition_activity(engine: TheEngine, id: str) -> Activity:
    return engine.definitions.activity(id)


@router.post("/definitions/{id}/suspend", status_code=204)
def suspend_definition(
    engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Suspension, optional(Suspension)]
) -> None:
    """Let no instance start. Here a process's id means all its versions."""
    engine.definitions.suspend(id, **body.by(caller))


@router.post("/definitions/{id}/resume", status_code=204)
def resume_definition(
    engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Suspension, optional(Suspension)]
) -> None:
    engine.definitions.resume(id, **body.by(caller))
