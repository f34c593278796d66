"""Decides which planes to show: the author's where they are whole, and automatic ones for all that they leave out."""

from collections import defaultdict
from collections.abc import Iterator

from bpmnkit.diagram.figures import Document, Family, Node, Plane
from bpmnkit.diagram.layout import Layout, join
from bpmnkit.errors import NotFound


def choose_planes(document: Document, process: str | None) -> list[Plane]:
    planes = _whole_planes(document)
    planes += Layout(document, drawn=_ids(planes)).planes()
    _add_missing_flows(document, planes)
    if process is None:
        return planes
    known = [node.id for node in document.nodes.values() if node.family is Family.PROCESS]
    chosen = [plane for plane in planes if process in _processes(document, plane)]
    if not chosen and process not in known:
        raise NotFound(f"there is no process {process!r} in the file; it has: {', '.join(known) or 'none'}")
    return chosen


def _ids(planes: list[Plane]) -> set[str]:
    return {shape.node.id for plane in planes for shape in plane.shapes}


def _whole_planes(document: Document) -> list[Plane]:
    """A plane is of no use once a path leads from it to an element that has no shape."""
    drawn = _ids(document.planes)
    torn = {end for pair in _neighbours(document) if len(drawn.intersection(pair)) == 1 for end in pair}
    return [plane for plane in document.planes if torn.isdisjoint(_ids([plane]))]


def _neighbours(document: Document) -> Iterator[set[str]]:
    pairs = [{link.source, link.target} for link in document.links.values() if link.kind == "sequenceFlow"]
    pairs += ({node.id, node.attached_to} for node in document.nodes.values() if node.attached_to)
    return (pair for pair in pairs if len(pair) == 2 and pair <= document.nodes.keys())


def _add_missing_flows(document: Document, planes: list[Plane]) -> None:
    drawn = {edge.link.id for plane in planes for edge in plane.edges}
    missing = defaultdict(list)
    for link in document.links.values():
        if link.id not in drawn and link.kind != "association":
            missing[link.source].append(link)
    for plane in planes:
        shapes = {shape.node.id: shape for shape in plane.shapes}
        pools = [shape.box for shape in plane.shapes if shape.node.family is Family.POOL]
        links = (link for id in shapes for link in missing.get(id, ()) if link.target in shapes)
        plane.edges += (join(link, shapes[link.source], shapes[link.target], pools) for link in links)


def _processes(document: Document, plane: Plane) -> set[str]:
    return {shape.node.process or _outermost(document, shape.node).id for shape in plane.shapes}


def _outermost(document: Document, node: Node) -> Node:
    seen = {node.id}  # duplicate ids can make a node its own ancestor
    while node.parent in document.nodes and node.parent not in seen:
        node = document.nodes[node.parent]
        seen.add(node.id)
    return node
