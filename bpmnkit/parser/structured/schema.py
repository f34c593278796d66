"""The shape of a definition. `definition.schema.json` is generated from it by `json_schema`."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Text = str | int
Count = str | float  # a whole number, which some tools write as 70.0, or an expression


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, alias_generator=to_camel, defer_build=True)


class Mapping(Part):
    """Sets the variable `target` to `source`: text with {{ }} in it, or any other value."""

    source: Any
    target: str


class IoMapping(Part):
    inputs: list[Mapping] | None = None
    outputs: list[Mapping] | None = None


class Listener(Part):
    event: str
    handler: str


class Timer(Part):
    """One of an ISO 8601 date, an ISO 8601 duration, or a repeating interval or cron expression."""

    date: str | None = None
    duration: str | None = None
    cycle: str | None = None


class MultiInstance(Part):
    sequential: bool | None = None
    collection: str | None = None
    cardinality: Count | None = None
    element_variable: str | None = None
    completion_condition: str | None = None
    output_collection: str | None = None
    output_element: str | None = None
    max_active: Count | None = None


class DataInput(Part):
    """Shown on the task: the variable `name`, or the value of `source`."""

    name: str
    source: str | None = None


class DataOutput(Part):
    """Accepted from the task, and written to the variable `name` or `target`."""

    name: str
    target: str | None = None
    required: bool | None = None


class Flow(Part):
    id: Text | None = None
    name: Text | None = None
    source_ref: Text
    target_ref: Text
    condition: str | bool | None = None


class FlowNode(Part):
    id: Text
    name: Text | None = None
    documentation: str | None = None
    incoming: list[Text] | Text | None = Field(None, description="Ids of the flows that arrive here.")
    outgoing: list[Text] | Text | None = Field(None, description="Ids of flows, or of the elements that come next.")
    default: Text | None = Field(None, description="The flow to take when no condition holds.")
    async_before: bool | None = None
    async_after: bool | None = None
    exclusive: bool | None = None
    job_priority: Count | None = None
    retry_cycle: str | None = None
    io_mapping: IoMapping | None = None
    listeners: list[Listener] | None = None
    properties: dict[str, Text | bool] | None = None


class Gateway(FlowNode):
    type: Literal["exclusiveGateway", "parallelGateway", "inclusiveGateway", "eventBasedGateway"]


class Event(FlowNode):
    type: Literal["startEvent", "endEvent", "intermediateCatchEvent", "intermediateThrowEvent", "boundaryEvent"]
    timer: Timer | None = None
    message: str | None = None
    signal: str | None = None
    error: Text | Literal[True] | None = Field(None, description="The code, or true to catch any.")
    escalation: Text | Literal[True] | None = Field(None, description="The code, or true to catch any.")
    condition: str | None = None
    terminate: bool | None = None
    attached_to_ref: Text | None = None
    interrupting: bool | None = None
    initiator: str | None = None
    handler: str | None = Field(None, description="Sends the message that this event throws.")
    form_key: str | None = None
    form_schema: dict[str, Any] | None = None


class Activity(FlowNode):
    multi_instance: MultiInstance | None = None


class Task(Activity):
    type: Literal["task", "manualTask"]


class UserTask(Activity):
    type: Literal["userTask"]
    assignee: Text | None = None
    candidate_users: list[Text] | Text | None = None
    candidate_groups: list[Text] | Text | None = None
    priority: Count | None = None
    due_date: str | None = None
    follow_up_date: str | None = None
    data_inputs: list[str | DataInput] | None = None
    data_outputs: list[str | DataOutput] | None = None
    form_key: str | None = None
    form_schema: dict[str, Any] | None = None
    task_listeners: list[Listener] | None = None


class ServiceTask(Activity):
    """Runs `handler`, waits for a worker on `topic`, or evaluates `expression`. With none, its id names the handler."""

    type: Literal["serviceTask", "sendTask", "businessRuleTask"]
    handler: str | None = None
    topic: str | None = None
    expression: str | None = None
    result_variable: str | None = None


class ScriptTask(Activity):
    type: Literal["scriptTask"]
    script_format: str
    script: str
    result_variable: str | None = None


class ReceiveTask(Activity):
    type: Literal["receiveTask"]
    message: str | None = None


class CallActivity(Activity):
    type: Literal["callActivity"]
    called_element: str
    business_key: str | None = None
    pass_in: list[Mapping] | Literal["all"] | None = Field(None, alias="in")
    pass_out: list[Mapping] | Literal["all"] | None = Field(None, alias="out")


class SubProcess(Activity):
    type: Literal["subProcess"]
    triggered_by_event: bool | None = None
    elements: "list[Element]"
    flows: list[Flow] | None = None


Element = Annotated[
    Gateway | Event | Task | UserTask | ServiceTask | ScriptTask | ReceiveTask | CallActivity | SubProcess,
    Field(discriminator="type"),
]


class Definition(Part):
    """A bpmnkit process."""

    json_schema: str | None = Field(None, alias="$schema")
    id: Text
    name: Text | None = None
    documentation: str | None = None
    version_tag: Text | None = None
    history_time_to_live: Count | None = None
    job_priority: Count | None = None
    listeners: list[Listener] | None = None
    properties: dict[str, Text | bool] | None = None
    elements: list[Element]
    flows: list[Flow] | None = None


def json_schema() -> str:
    return json.dumps(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", **Definition.model_json_schema()}, indent=2
    )
