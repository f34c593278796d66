"""Where a scope starts."""

from collections.abc import Mapping

from bpmnkit.expressions import constant
from bpmnkit.model import Element, Flow, Kind, Link, Message, Timer
from bpmnkit.parser.connections import Members, add_flows
from bpmnkit.parser.reader import Reader


def supply_start(scope: Element, members: Members, reader: Reader) -> None:
    """A draft with no start event starts at everything that nothing leads to, as BPMN has it."""
    if any(element.kind is Kind.START_EVENT for element in members.values()):
        return
    reader.unfinished(scope, f"the {scope.kind} has no start event", "add one")
    start = f"{scope.id}#start"
    trigger = Message(name=constant(scope.id)) if scope.kind is Kind.EVENT_SUBPROCESS else None
    flows = [Flow(id=f"{start}-{key}", source=start, target=key) for key in members if _is_first(members[key])]
    members[start] = Element(id=start, kind=Kind.START_EVENT, line=scope.line, parent=scope.id, event=trigger)
    add_flows(members, flows)


def _is_first(element: Element) -> bool:
    triggered = element.kind in (Kind.BOUNDARY_EVENT, Kind.EVENT_SUBPROCESS) or isinstance(element.event, Link)
    return not (element.incoming or element.for_compensation or triggered)


def initial(root: Element, elements: Mapping[str, Element], reader: Reader) -> str | None:
    """The start event for a start by process id: the plain or timer one, or else the only one."""
    plain = [key for key in root.start_events if isinstance(elements[key].event, Timer | None)]
    for key in plain[1:]:
        cause = f"a process can have only one plain or timer start event, and '{plain[0]}' is one already"
        reader.unfinished(elements[key], cause, "remove one, or start it by a message")
    if plain or len(root.start_events) == 1 or reader.draft:
        return (plain or root.start_events)[0]
    return None
