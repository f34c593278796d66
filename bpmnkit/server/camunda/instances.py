"""/process-instance and /message"""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from bpmnkit import Engine, InvalidInput, NotFound
from bpmnkit.ids import new_id
from bpmnkit.records import Instance
from bpmnkit.server.camunda.forms import Listing, Parameters, Unsupported
from bpmnkit.server.camunda.variables import Variables, file_of, typed_value, typed_values
from bpmnkit.server.routing import OperatorRoute, download, reply
from bpmnkit.server.site import TheEngine

router = APIRouter(route_class=OperatorRoute)

_ORDERS = {
    "instanceId": "id",
    "definitionKey": "process",
    "definitionId": "definition_id",
    "businessKey": "business_key",
}


class InstanceFilters(Parameters):
    process_definition_key: str | None = None
    process_definition_id: str | None = None
    business_key: str | None = None
    super_process_instance: str | None = None
    active: bool = False
    suspended: bool = False

    def filters(self) -> dict[str, Any]:
        if self.active and self.suspended:
            raise InvalidInput("ask for active or for suspended instances, not for both")
        return {
            "status": "active",
            "process": self.process_definition_key,
            "definition_id": self.process_definition_id,
            "business_key": self.business_key,
            "parent_id": self.super_process_instance,
            "suspended": self.suspended if self.active or self.suspended else None,
        }


class InstanceQuery(InstanceFilters, Listing):
    pass


class AllValues(Parameters):
    deserialize_values: bool = True


class OneValue(Parameters):
    deserialize_value: bool = True


class Message(Parameters):
    message_name: str
    business_key: str | None = None
    process_instance_id: str | None = None
    correlation_keys: Variables = Field(default_factory=dict)
    local_correlation_keys: Variables = Field(default_factory=dict)
    process_variables: Variables | None = None
    all: bool = False
    result_enabled: bool = False
    variables_in_result_enabled: bool = False
    without_tenant_id: bool = False
    tenant_id: Unsupported = None
    process_variables_local: Unsupported = None
    process_variables_to_triggered_scope: Unsupported = None


@router.get("/process-instance")
def list_instances(engine: TheEngine, query: Annotated[InstanceQuery, Query()]) -> Response:
    found = query.select(partial(engine.instances.list, **query.filters()), _ORDERS)
    return reply([instance_form(instance) for instance in found])


@router.get("/process-instance/count")
def count_instances(engine: TheEngine, query: Annotated[InstanceFilters, Query()]) -> Response:
    return reply({"count": engine.instances.count(**query.filters())})


@router.get("/process-instance/{id}")
def get_instance(engine: TheEngine, id: str) -> Response:
    if (instance := engine.instances.get(id)).status != "active":  # tools poll for this 404
        raise NotFound(f"instance {id} is {instance.status}")
    return reply(instance_form(instance))


@router.get("/process-instance/{id}/variables")
def get_variables(engine: TheEngine, id: str, query: Annotated[AllValues, Query()]) -> Response:
    return reply(typed_values(engine.instances.variables(id), query.deserialize_values))


@router.get("/process-instance/{id}/variables/{name}")
def get_variable(engine: TheEngine, id: str, name: str, query: Annotated[OneValue, Query()]) -> Response:
    return reply(typed_value(_variable(engine, id, name), query.deserialize_value))


@router.get("/process-instance/{id}/variables/{name}/data")
@router.get("/execution/{id}/localVariables/{name}/data")
def get_data(engine: TheEngine, id: str, name: str) -> Response:
    return download(*file_of(name, _variable(engine, id, name)))


def _variable(engine: Engine, id: str, name: str) -> Any:
    if name not in (variables := engine.instances.variables(id)):
        raise NotFound(f"instance {id} has no variable {name!r}")
    return variables[name]


@router.post("/message")
def correlate(engine: TheEngine, body: Message) -> Response:
    if body.variables_in_result_enabled and not body.result_enabled:
        raise InvalidInput("variablesInResultEnabled needs resultEnabled")
    mark = new_id()  # ids sort by age, so an instance that this message starts comes after it
    try:
        reached = engine.correlate(
            body.message_name,
            business_key=body.business_key,
            instance_id=body.process_instance_id,
            match=body.correlation_keys | body.local_correlation_keys or None,
            variables=body.process_variables,
            all=body.all,
        )
    except NotFound as error:
        raise InvalidInput(str(error)) from error
    if not body.result_enabled:
        return Response(status_code=204)
    return reply([_result(engine, one, one.id > mark, body.variables_in_result_enabled) for one in reached])


def _result(engine: Engine, instance: Instance, started: bool, with_variables: bool) -> dict[str, Any]:
    execution = {"id": instance.id, "processInstanceId": instance.id, "ended": instance.status != "active"}
    result: dict[str, Any] = {
        "resultType": "ProcessDefinition" if started else "Execution",
        "processInstance": instance_form(instance) if started else None,
        "execution": None if started else execution | {"tenantId": None},
    }
    if with_variables:
        result["variables"] = typed_values(engine.instances.variables(instance.id), deserialized=False)
    return result


def instance_form(instance: Instance) -> dict[str, Any]:
    return {
        "id": instance.id,
        "definitionId": instance.definition_id,
        "definitionKey": instance.process,
        "businessKey": instance.business_key,
        "ended": instance.status != "active",
        "suspended": instance.suspended,
        "caseInstanceId": None,
        "tenantId": None,
        "links": [],
    }
