"""What ties the members of one scope together: flows, attachments, compensation associations and links."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from bpmnkit.model import Compensate, Element, Flow, Kind, Link
from bpmnkit.parser.conditions import condition
from bpmnkit.parser.kinds import ACTIVITIES
from bpmnkit.parser.listeners import execution_listeners
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

Members = dict[str, Element]


def connect_flows(members: Members, nodes: list[Node], reader: Reader) -> None:
    unnamed = Counter[str]()
    add_flows(members, [flow for node in nodes if (flow := _flow(node, unnamed, members, reader))])


def add_flows(members: Members, flows: list[Flow]) -> None:
    incoming: dict[str, list[Flow]] = defaultdict(list)
    outgoing: dict[str, list[Flow]] = defaultdict(list)
    for flow in flows:
        incoming[flow.target].append(flow)
        outgoing[flow.source].append(flow)
    for key, element in members.items():
        members[key] = replace(
            element, incoming=(*element.incoming, *incoming[key]), outgoing=(*element.outgoing, *outgoing[key])
        )


def _flow(node: Node, unnamed: Counter[str], members: Members, reader: Reader) -> Flow | None:
    source, target = _end(node, "sourceRef", members, reader), _end(node, "targetRef", members, reader)
    when, listeners = condition(node.first("conditionExpression"), reader), execution_listeners(node, reader)
    if source is None or target is None:
        return None
    if source.async_after and node.get("id") is None:
        reader.unfinished(node, f"a flow out of '{source.id}', which is asyncAfter, has no id", "give it one")
    # A made-up id must not change when other flows are added, since running instances may hold it.
    ends = f"{source.id}-{target.id}"
    unnamed[ends] += node.get("id") is None
    return Flow(
        id=node.get("id") or f"{ends}#{unnamed[ends]}",
        source=source.id,
        target=target.id,
        name=node.get("name"),
        line=node.line,
        condition=when,
        listeners=listeners,
    )


def _end(node: Node, attribute: str, members: Members, reader: Reader) -> Element | None:
    reference = reader.required(node, attribute)
    if reference and reference not in members:
        cause = f"{attribute} '{reference}' is not a flow node of the same process or subprocess"
        reader.unfinished(node, cause, reader.suggest(reference, members))
    return members.get(reference)


def attach_boundary_events(members: Members, associations: Mapping[str, list[str]], reader: Reader) -> None:
    attached: dict[str, list[Element]] = defaultdict(list)
    for event in [element for element in members.values() if element.kind is Kind.BOUNDARY_EVENT]:
        host = members.get(event.attached_to or "")
        if host is not None and host.kind in ACTIVITIES | {Kind.EVENT_SUBPROCESS}:
            attached[host.id].append(event)
        else:
            cause = f"attachedToRef '{event.attached_to or ''}' is not an activity of the same process or subprocess"
            reader.error(event, cause, None if host else reader.suggest(event.attached_to, members))
    for key, events in attached.items():
        handlers = [_handler(event, members, associations, reader) for event in events if event.event == Compensate()]
        members[key] = replace(
            members[key],
            boundary_events=tuple(event.id for event in events),
            compensation_handler=handlers[0] if handlers else None,
        )


def _handler(event: Element, members: Members, associations: Mapping[str, list[str]], reader: Reader) -> str | None:
    handlers = [members[target] for target in associations.get(event.id, ()) if target in members]
    if not handlers:
        reader.warn(event, "the compensation event leads to no activity", "draw an association to its handler")
        return None
    if len(handlers) > 1:
        reader.unfinished(event, "the compensation event leads to several activities", "put them in a subprocess")
    if not handlers[0].for_compensation:
        reader.unfinished(handlers[0], "the activity handles compensation", 'mark it isForCompensation="true"')
    return handlers[0].id


def resolve_links(members: Members, reader: Reader) -> None:
    links = [(element, element.event) for element in members.values() if isinstance(element.event, Link)]
    targets: dict[str, str] = {}
    for element, link in links:
        if element.kind is Kind.CATCH_EVENT and targets.setdefault(link.name, element.id) != element.id:
            reader.unfinished(element, f"'{targets[link.name]}' also catches the link '{link.name}'", "rename one")
    for element, link in links:
        if element.kind is Kind.THROW_EVENT:
            found = Link(name=link.name, target=targets[link.name]) if link.name in targets else None
            members[element.id] = replace(element, event=found)
            if found is None:
                report = reader.unfinished if element.incoming else reader.warn
                cause = f"no event of the same process or subprocess catches the link '{link.name}'"
                report(element, cause, reader.suggest(link.name, targets))


def open_choices(members: Members, reader: Reader) -> None:
    """In a draft, an event-based gateway that leads to anything but events is a choice for whoever plays it."""
    for gateway in [element for element in members.values() if element.kind is Kind.EVENT_GATEWAY]:
        if any(members[flow.target].kind is not Kind.CATCH_EVENT for flow in gateway.outgoing):
            reader.warn(gateway, "an event-based gateway must lead to catch events, so this one is played as exclusive")
            members[gateway.id] = replace(gateway, kind=Kind.EXCLUSIVE_GATEWAY)
