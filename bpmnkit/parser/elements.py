"""One flow node, apart from its place in the graph."""

from collections.abc import Callable

from bpmnkit.model import Element, Kind
from bpmnkit.parser.calls import with_call
from bpmnkit.parser.events import with_event, with_received_message
from bpmnkit.parser.forms import with_form
from bpmnkit.parser.implementations import with_script, with_service, with_thrown_message
from bpmnkit.parser.jobs import with_jobs
from bpmnkit.parser.kinds import EVENTS
from bpmnkit.parser.listeners import execution_listeners
from bpmnkit.parser.loops import with_loop
from bpmnkit.parser.mappings import properties, with_mappings
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.user_tasks import with_user_task

_PARTS: dict[Kind, tuple[Callable[[Element, Node, Reader], Element], ...]] = {
    Kind.START_EVENT: (with_form,),
    Kind.THROW_EVENT: (with_thrown_message,),
    Kind.END_EVENT: (with_thrown_message,),
    Kind.SERVICE_TASK: (with_service,),
    Kind.SEND_TASK: (with_service,),
    Kind.BUSINESS_RULE_TASK: (with_service,),
    Kind.SCRIPT_TASK: (with_script,),
    Kind.RECEIVE_TASK: (with_received_message,),
    Kind.USER_TASK: (with_user_task, with_form),
    Kind.CALL_ACTIVITY: (with_call,),
}


def read_element(node: Node, kind: Kind, parent: Element | None, reader: Reader) -> Element:
    element = Element(
        id=node.get("id") or "",
        kind=kind,
        name=node.get("name"),
        line=node.line,
        parent=parent.id if parent else None,
        default_flow=node.get("default"),
        listeners=execution_listeners(node, reader),
        properties=properties(node.extensions),
        for_compensation=reader.flag(node, "isForCompensation"),
    )
    element = with_mappings(with_jobs(element, node, reader), node, reader)
    if parent and kind in EVENTS:
        element = with_event(element, node, parent.kind, reader)
    for part in _PARTS.get(kind, ()):
        element = part(element, node, reader)
    return with_loop(element, node, reader)
