"""Processes, their elements and the flows between them. Elements name each other by id."""

from collections.abc import Mapping
from datetime import timedelta
from enum import StrEnum

from msgspec import Struct

from bpmnkit.errors import Problem
from bpmnkit.model.activities import Call, Form, Implementation, Listener, MultiInstance, StandardLoop, UserTask
from bpmnkit.model.data import Parameter
from bpmnkit.model.events import EventDefinition
from bpmnkit.model.expression import Expression


class Kind(StrEnum):
    PROCESS = "process"
    START_EVENT = "startEvent"
    END_EVENT = "endEvent"
    CATCH_EVENT = "intermediateCatchEvent"
    THROW_EVENT = "intermediateThrowEvent"
    BOUNDARY_EVENT = "boundaryEvent"
    TASK = "task"
    MANUAL_TASK = "manualTask"
    SERVICE_TASK = "serviceTask"
    SEND_TASK = "sendTask"
    RECEIVE_TASK = "receiveTask"
    USER_TASK = "userTask"
    SCRIPT_TASK = "scriptTask"
    BUSINESS_RULE_TASK = "businessRuleTask"
    CALL_ACTIVITY = "callActivity"
    SUBPROCESS = "subProcess"
    EVENT_SUBPROCESS = "eventSubProcess"
    TRANSACTION = "transaction"
    EXCLUSIVE_GATEWAY = "exclusiveGateway"
    PARALLEL_GATEWAY = "parallelGateway"
    INCLUSIVE_GATEWAY = "inclusiveGateway"
    EVENT_GATEWAY = "eventBasedGateway"


class Flow(Struct, frozen=True, kw_only=True):
    id: str
    source: str
    target: str
    name: str | None = None
    line: int | None = None
    condition: Expression | None = None
    listeners: tuple[Listener, ...] = ()


class Element(Struct, frozen=True, kw_only=True, eq=False):
    """A flow node, or the process itself. Tuples are in document order."""

    id: str
    kind: Kind
    name: str | None = None
    line: int | None = None
    parent: str | None = None

    incoming: tuple[Flow, ...] = ()
    outgoing: tuple[Flow, ...] = ()
    default_flow: str | None = None
    children: tuple[str, ...] = ()
    start_events: tuple[str, ...] = ()
    event_subprocesses: tuple[str, ...] = ()
    boundary_events: tuple[str, ...] = ()

    async_before: bool = False
    async_after: bool = False
    exclusive: bool = True
    retry_cycle: Expression | None = None
    priority: Expression | None = None
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    outputs_only: bool = False  # `ioMapping`: of a result, only what the outputs map is written
    listeners: tuple[Listener, ...] = ()
    loop: MultiInstance | StandardLoop | None = None
    properties: Mapping[str, str] = {}

    event: EventDefinition | None = None  # also the message of a receive task
    attached_to: str | None = None
    interrupting: bool = True
    initiator: str | None = None
    compensation_handler: str | None = None  # the activity that this one's compensation boundary event leads to
    for_compensation: bool = False

    implementation: Implementation | None = None  # also of a message that an event throws
    result_variable: str | None = None
    call: Call | None = None
    user_task: UserTask | None = None
    form: Form | None = None


class Process(Struct, frozen=True, kw_only=True, eq=False):
    id: str
    name: str | None = None
    file: str
    executable: bool = True
    root: Element  # its `priority` is the default for the process's jobs
    elements: Mapping[str, Element]  # every flow node at any depth; the root is not among them
    initial: str | None = None  # the start event that a start by process id uses
    version_tag: str | None = None
    history_ttl: timedelta | None = None
    external_priority: Expression | None = None


class Model(Struct, frozen=True, kw_only=True):
    """What one file holds."""

    processes: tuple[Process, ...]
    warnings: tuple[Problem, ...] = ()
