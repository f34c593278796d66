"""Nodes and links from the executable graph, for JSON and YAML definitions, which have no XML to read."""

from collections.abc import Iterator

from bpmnkit.diagram.figures import FAMILIES, Document, Family, Link, Node
from bpmnkit.model import Element, Model, MultiInstance, Process


def describe(model: Model) -> Document:
    document = Document(nodes={}, links={})
    for process in model.processes:
        document.nodes[process.id] = Node(id=process.id, kind="process", name=process.name or "")
        for element in process.elements.values():
            document.nodes[element.id] = _node(element, process)
            document.links.update((link.id, link) for link in _links(element))
    return document


def _node(element: Element, process: Process) -> Node:
    trigger = type(element.event).__name__.lower() if element.event else None
    return Node(
        id=element.id,
        kind=element.kind.value,
        name=element.name or "",
        parent=element.parent or process.id,
        icon=trigger if FAMILIES[element.kind] is Family.EVENT else element.kind.value,
        markers=tuple(_markers(element)),
        interrupting=element.interrupting,
        attached_to=element.attached_to,
    )


def _markers(element: Element) -> Iterator[str]:
    if isinstance(element.loop, MultiInstance):
        yield "sequential" if element.loop.sequential else "parallel"
    elif element.loop:
        yield "loop"
    if element.for_compensation:
        yield "compensation"


def _links(element: Element) -> Iterator[Link]:
    for flow in element.outgoing:
        yield Link(
            id=flow.id,
            kind="sequenceFlow",
            source=flow.source,
            target=flow.target,
            name=flow.name or "",
            condition=flow.condition.text if flow.condition else None,
            default=flow.id == element.default_flow,
        )
    if handler := element.compensation_handler:
        yield Link(id=f"{element.id}:compensation", kind="association", source=element.id, target=handler)
