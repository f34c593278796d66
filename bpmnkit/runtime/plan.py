"""Planning a definition: which kind of node each element is, and which stages of the lifecycle it has."""

from collections.abc import Iterator
from functools import partial

from bpmnkit import model
from bpmnkit.model import Element, Kind
from bpmnkit.runtime.activities.call import CallActivity
from bpmnkit.runtime.activities.external import ExternalTask
from bpmnkit.runtime.activities.loops import Body, MultiInstanceBody, StandardLoopBody
from bpmnkit.runtime.activities.process import ProcessNode
from bpmnkit.runtime.activities.service import ConnectorTask, EvaluationTask, HandlerTask
from bpmnkit.runtime.activities.subprocess import Subprocess
from bpmnkit.runtime.activities.user_task import UserTaskNode
from bpmnkit.runtime.events import conditions
from bpmnkit.runtime.events.catching import BoundaryEvent, IntermediateCatch, StartEvent
from bpmnkit.runtime.events.compensation import CompensatingScope, CompensationThrow, note_activity, note_scope
from bpmnkit.runtime.events.endings import CancelEnd, TerminateEnd
from bpmnkit.runtime.events.errors import ErrorEnd
from bpmnkit.runtime.events.escalations import EscalationThrow
from bpmnkit.runtime.events.links import outgoing
from bpmnkit.runtime.events.signals import SignalThrow
from bpmnkit.runtime.gateways.event_based import EventGateway
from bpmnkit.runtime.gateways.exclusive import ExclusiveGateway
from bpmnkit.runtime.gateways.inclusive import InclusiveGateway
from bpmnkit.runtime.gateways.parallel import ParallelGateway
from bpmnkit.runtime.handlers import tell
from bpmnkit.runtime.lifecycle import Graph, Node, Route
from bpmnkit.runtime.mappings import map_inputs
from bpmnkit.runtime.run import Operation, Run
from bpmnkit.runtime.state import Definition, Execution

_BY_KIND: dict[Kind, type[Node]] = {
    Kind.START_EVENT: StartEvent,
    Kind.BOUNDARY_EVENT: BoundaryEvent,
    Kind.CATCH_EVENT: IntermediateCatch,
    Kind.RECEIVE_TASK: IntermediateCatch,
    Kind.USER_TASK: UserTaskNode,
    Kind.CALL_ACTIVITY: CallActivity,
    Kind.SUBPROCESS: Subprocess,
    Kind.EVENT_SUBPROCESS: Subprocess,
    Kind.TRANSACTION: Subprocess,
    Kind.EXCLUSIVE_GATEWAY: ExclusiveGateway,
    Kind.PARALLEL_GATEWAY: ParallelGateway,
    Kind.INCLUSIVE_GATEWAY: InclusiveGateway,
    Kind.EVENT_GATEWAY: EventGateway,
}
_BY_ACTION: dict[type, type[Node]] = {
    model.Handler: HandlerTask,
    model.Evaluation: EvaluationTask,
    model.Connector: ConnectorTask,
    model.External: ExternalTask,
    model.Signal: SignalThrow,
    model.Error: ErrorEnd,
    model.Escalation: EscalationThrow,
    model.Compensate: CompensationThrow,
    model.Cancel: CancelEnd,
    model.Terminate: TerminateEnd,
}


def plan(definition: Definition) -> Graph:
    process = definition.process
    graph = Graph(process)
    graph.root, graph.compensating = ProcessNode(graph, process.root), CompensatingScope(graph, process.root)
    for element in process.elements.values():
        _add(graph, element)
    compensates = any(isinstance(node, CompensationThrow) for node in graph.nodes.values())
    for node in graph.nodes.values():
        _link(node, bool(definition.watching_scopes))
    for node in (graph.root, *graph.nodes.values(), *graph.inner.values()):
        node.events = list(_events(node))
        node.opening, node.finishing = list(_opening(node)), list(_finishing(node, compensates))
    return graph


def _add(graph: Graph, element: Element) -> None:
    kind = _BY_KIND.get(element.kind) or _BY_ACTION.get(type(element.implementation or element.event), Node)
    if isinstance(element.event, model.Link):
        kind = Node
    if isinstance(loop := element.loop, model.MultiInstance):
        graph.nodes[element.id] = MultiInstanceBody(graph, element, loop)
    elif loop:
        graph.nodes[element.id] = StandardLoopBody(graph, element, loop)
    (graph.inner if loop else graph.nodes)[element.id] = kind(graph, element, child=bool(loop))
    graph.has_inclusive_joins |= kind is InclusiveGateway and len(element.incoming) > 1


def _link(node: Node, watched: bool) -> None:
    flows = outgoing(node.element)
    node.routes = [Route(flow, node, node.graph.nodes[flow.target], watched) for flow in flows]
    conditional = any(flow.condition or flow.id == node.element.default_flow for flow in flows)
    node.chooses = isinstance(node, ExclusiveGateway) or (conditional and type(node) is not ParallelGateway)


def _events(node: Node) -> Iterator[Node]:
    """In the order in which they get to catch: event subprocesses first, and a named code before a catch-all."""
    element, nodes = node.element, node.graph.nodes
    if isinstance(node, EventGateway):
        yield from (route.target for route in node.routes)
    if not isinstance(node, Body):
        starts = [nodes[id] for inner in element.event_subprocesses for id in nodes[inner].element.start_events]
        yield from sorted(starts, key=_catches_all)
    if node is nodes.get(node.id):
        yield from sorted((nodes[id] for id in element.boundary_events), key=_catches_all)


def _catches_all(node: Node) -> bool:
    return isinstance(event := node.element.event, model.Error | model.Escalation) and event.code is None


def _opening(node: Node) -> Iterator[Operation]:
    if node.inputs:
        yield partial(map_inputs, inputs=node.inputs)
    if not isinstance(node, ProcessNode):  # an instance is armed as it is created
        yield from (event.arm for event in node.events)
    if node.start_listeners:
        yield partial(tell, listeners=node.start_listeners, event="start")
    if any(isinstance(event.element.event, model.Conditional) for event in node.events):
        yield _look_at_conditions


def _look_at_conditions(run: Run, execution: Execution) -> None:
    """Its own inputs count as part of its beginning, not as changes."""
    run.changes = [change for change in run.changes if change.scope is not execution or execution.parent is None]
    run.notify()
    conditions.look(run, execution)


def _finishing(node: Node, compensates: bool) -> Iterator[Operation]:
    if compensates and isinstance(node, Body | Subprocess) and not node.element.for_compensation:
        yield note_scope
    if compensates and node.element.compensation_handler and not isinstance(node, Body):
        yield note_activity
    if node.end_listeners:
        yield partial(tell, listeners=node.end_listeners, event="end")
