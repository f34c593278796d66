"""/deployment and /process-definition"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from bpmnkit import Engine
from bpmnkit.records import Definition
from bpmnkit.server.camunda.forms import Listing, Parameters, Unsupported, date_text
from bpmnkit.server.camunda.instances import instance_form
from bpmnkit.server.camunda.variables import Variables, typed_values
from bpmnkit.server.routing import OperatorRoute, optional, reply, unsupported, uploads
from bpmnkit.server.site import TheEngine
from bpmnkit.workbench.wording import source_text

router = APIRouter(route_class=OperatorRoute)

DIALECT = "7.23.0"  # the release whose API this follows
# Unchanged content is never deployed again, whatever the last two say.
_DEPLOYMENT_FIELDS = {"deployment-name", "deployment-source", "enable-duplicate-filtering", "deploy-changed-only"}
_ORDERS = {
    "id": "id", "key": "process", "name": "name", "version": "version", "versionTag": "version_tag",
    "deploymentId": "deployment_id", "deployTime": "deployed_at",
}  # fmt: skip


class DefinitionQuery(Listing):
    key: str | None = None
    version: int | None = None
    latest_version: bool = False
    name: str | None = None
    deployment_id: str | None = None
    version_tag: str | None = None
    version_tag_like: str | None = None

    def run(self, engine: Engine) -> Sequence[Definition]:
        return self.select(
            partial(engine.definitions.list, process=self.key, version=self.version, latest=self.latest_version),
            _ORDERS,
            name=lambda one: one.name == self.name,
            deployment_id=lambda one: one.deployment_id == self.deployment_id,
            version_tag=lambda one: one.version_tag == self.version_tag,
            version_tag_like=lambda one: _is_like(one.version_tag, self.version_tag_like or ""),
        )


def _is_like(text: str | None, pattern: str) -> bool:
    glob = re.sub(r"[][*?%_]", lambda found: {"%": "*", "_": "?"}.get(found[0], f"[{found[0]}]"), pattern)
    return text is not None and fnmatchcase(text, glob)


class Instruction(Parameters):
    type: Literal["startBeforeActivity"]
    activity_id: str
    variables: Unsupported = None


class Start(Parameters):
    variables: Variables | None = None
    business_key: str | None = None
    with_variables_in_return: bool = False
    start_instructions: tuple[Instruction, ...] = ()
    skip_custom_listeners: Unsupported = None
    skip_io_mappings: Unsupported = None


@router.get("/version")
async def version() -> dict[str, str]:
    return {"version": DIALECT}


@router.get("/engine")
async def engines() -> list[dict[str, str]]:
    """Tools ask this to see whether the server is up."""
    return [{"name": "default"}]


@router.post("/deployment/create")
async def deploy(request: Request, engine: TheEngine) -> Response:
    files, fields = await uploads(request)
    if others := [name for name, value in fields.items() if value and name not in _DEPLOYMENT_FIELDS]:
        raise unsupported("body", *others)
    deployment = await run_in_threadpool(engine.deploy, *files)
    return reply(
        _deployment(max(deployment.definitions, key=lambda definition: definition.deployment_id))
        | {"name": fields.get("deployment-name"), "source": fields.get("deployment-source")}
        | {"deployedProcessDefinitions": {one.id: _definition(one) for one in deployment.definitions}}
        | dict.fromkeys(f"deployed{kind}Definitions" for kind in ("Case", "Decision", "DecisionRequirements"))
    )


@router.get("/deployment")
def list_deployments(engine: TheEngine, query: Annotated[Listing, Query()]) -> Response:
    def find(limit: int, order: str) -> Sequence[Definition]:
        return list({one.deployment_id: one for one in engine.definitions.list(order=order)}.values())[:limit]

    return reply([_deployment(one) for one in query.select(find, {"id": "id", "deploymentTime": "deployed_at"})])


@router.get("/process-definition")
def list_definitions(engine: TheEngine, query: Annotated[DefinitionQuery, Query()]) -> Response:
    return reply([_definition(one) for one in query.run(engine)])


@router.get("/process-definition/count")
def count_definitions(engine: TheEngine, query: Annotated[DefinitionQuery, Query()]) -> Response:
    return reply({"count": len(query.unpaged().run(engine))})


@router.get("/process-definition/{id}")
@router.get("/process-definition/key/{id}")
def get_definition(engine: TheEngine, id: str) -> Response:
    return reply(_definition(engine.definitions.get(id)))


@router.get("/process-definition/{id}/xml")
@router.get("/process-definition/key/{id}/xml")
def get_xml(engine: TheEngine, id: str) -> Response:
    id = engine.definitions.get(id).id
    return reply({"id": id, "bpmn20Xml": source_text(engine.definitions.source(id))})


@router.post("/process-definition/{id}/start")
def start_version(engine: TheEngine, id: str, body: Annotated[Start, optional(Start)]) -> Response:
    definition = engine.definitions.get(id)
    return _start(engine, definition.process, definition.version, body)


@router.post("/process-definition/key/{key}/start")
def start_latest(engine: TheEngine, key: str, body: Annotated[Start, optional(Start)]) -> Response:
    return _start(engine, key, None, body)


def _start(engine: Engine, process: str, version: int | None, body: Start) -> Response:
    instance = engine.start(
        process,
        body.variables,
        business_key=body.business_key or None,  # Camunda Modeler sends an empty one
        version=version,
        before=[instruction.activity_id for instruction in body.start_instructions],
    )
    form = instance_form(instance)
    if body.with_variables_in_return:
        form["variables"] = typed_values(engine.instances.variables(instance.id), deserialized=False)
    return reply(form)


def _deployment(definition: Definition) -> dict[str, Any]:
    return {
        "id": definition.deployment_id,
        "deploymentTime": date_text(definition.deployed_at),
        "name": None,
        "source": None,
        "tenantId": None,
        "links": [],
    }


def _definition(definition: Definition) -> dict[str, Any]:
    return {
        "id": definition.id,
        "key": definition.process,
        "name": definition.name,
        "version": definition.version,
        "versionTag": definition.version_tag,
        "resource": definition.file,
        "deploymentId": definition.deployment_id,
        "suspended": definition.suspended,
        "tenantId": None,
    }
