"""Events: which definition each position allows, and what stands in for a missing one."""

from collections.abc import Callable

from msgspec.structs import replace

from bpmnkit.expressions import constant
from bpmnkit.model import Cancel, Compensate, Element, EventDefinition, Kind, Link, Message, Terminate, Timer
from bpmnkit.parser import definitions
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_Read = Callable[[Node, Reader], EventDefinition | None]


def _timer(node: Node, reader: Reader) -> Timer:
    return definitions.timer(node, reader) or Timer(kind="duration", value=constant("PT1H"))


def _link(node: Node, reader: Reader) -> Link:
    return Link(name=reader.required(node, "name"))


_WAITS: dict[str, _Read] = {
    "message": definitions.caught_message,
    "timer": _timer,
    "signal": definitions.signal,
    "conditional": definitions.conditional,
}
_HANDLES: dict[str, _Read] = _WAITS | {
    "error": definitions.caught_error,
    "escalation": definitions.caught_escalation,
    "compensate": lambda node, reader: Compensate(),
}
_THROWS: dict[str, _Read] = {
    "message": definitions.thrown_message,
    "signal": definitions.signal,
    "escalation": definitions.thrown_escalation,
    "compensate": definitions.compensation,
}
_CANCEL: dict[str, _Read] = {"cancel": lambda node, reader: Cancel()}
_ENDS: dict[str, _Read] = {"error": definitions.thrown_error, "terminate": lambda node, reader: Terminate()}

# For start events, the key is the kind of scope that they start.
_POSITIONS: dict[Kind, tuple[str, dict[str, _Read]]] = {
    Kind.PROCESS: ("the start event of a process", _WAITS),
    Kind.SUBPROCESS: ("the start event of a subprocess", {}),
    Kind.TRANSACTION: ("the start event of a transaction", {}),
    Kind.EVENT_SUBPROCESS: ("the start event of an event subprocess", _HANDLES),
    Kind.BOUNDARY_EVENT: ("a boundary event", _HANDLES | _CANCEL),
    Kind.CATCH_EVENT: ("an intermediate catch event", _WAITS | {"link": _link}),
    Kind.THROW_EVENT: ("an intermediate throw event", _THROWS | {"link": _link}),
    Kind.END_EVENT: ("an end event", _THROWS | _CANCEL | _ENDS),
}
_NEED_A_TRIGGER = (Kind.EVENT_SUBPROCESS, Kind.BOUNDARY_EVENT, Kind.CATCH_EVENT)


def with_event(element: Element, node: Node, scope: Kind, reader: Reader) -> Element:
    position = scope if element.kind is Kind.START_EVENT else element.kind
    event = _definition(node, position, reader)
    if event is None and position in _NEED_A_TRIGGER:
        event = Message(name=constant(element.id))  # a draft's stand-in: whoever plays it decides when it happens
    interrupting = reader.flag(node, "cancelActivity" if position is Kind.BOUNDARY_EVENT else "isInterrupting", True)
    return replace(
        element,
        event=event,
        interrupting=interrupting or isinstance(event, Cancel),
        attached_to=node.reference("attachedToRef") if position is Kind.BOUNDARY_EVENT else None,
        initiator=node.get("camunda:initiator"),
    )


def with_received_message(element: Element, node: Node, reader: Reader) -> Element:
    return replace(element, event=definitions.caught_message(node, reader)) if node.get("messageRef") else element


def _definition(node: Node, position: Kind, reader: Reader) -> EventDefinition | None:
    place, allowed = _POSITIONS[position]
    found = _definitions(node, reader)
    if len(found) > 1:
        reader.unfinished(node, "an event with several definitions is not supported", "draw one event for each")
    if not found:
        if position in _NEED_A_TRIGGER:
            reader.unfinished(node, f"{place} needs an event definition", f"make it one of {', '.join(allowed)}")
        return None
    kind = found[0].tag.removesuffix("EventDefinition")
    if position is Kind.PROCESS and kind in _HANDLES.keys() - allowed.keys():
        reader.warn(node, f"no {kind} event can start a process, so this is a plain start event, as in Camunda")
        return None
    if kind not in allowed:
        fix = f"make it one of {', '.join(allowed)}" if allowed else "remove it, or make this an event subprocess"
        reader.unfinished(node, f"{found[0].tag} is not allowed on {place}", reader.suggest(kind, allowed) or fix)
        return None
    return allowed[kind](found[0], reader)


def _definitions(node: Node, reader: Reader) -> list[Node]:
    found = [child for child in node.children if child.tag.endswith("EventDefinition") and ":" not in child.tag]
    for reference in node.all("eventDefinitionRef"):
        if shared := reader.declared["eventDefinition"].get(reference.text.rpartition(":")[2]):
            found.append(replace(shared, id=node.id))
        else:
            reader.unfinished(reference, f"no event definition has the id '{reference.text}'")
    return found
