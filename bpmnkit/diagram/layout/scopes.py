"""Lays out scopes from the inside outwards: subprocesses, then processes with their lanes, then pools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bpmnkit.diagram.figures import Document, Family, Link, Node, Plane, Shape
from bpmnkit.diagram.geometry import Box
from bpmnkit.diagram.layout.block import EVENT, Block, Cell, boundary_pitch
from bpmnkit.diagram.layout.grid import Arc, Grid
from bpmnkit.diagram.shapes import HEADER
from bpmnkit.diagram.text import INSIDE_SIZE, LEADING, measure, wrap

_PADDING = 30
_POOL_GAP = 60
_LONGEST_CONDITION = 48
_SIZES = {Family.EVENT: (EVENT, EVENT), Family.GATEWAY: (50, 50), Family.DATA: (40, 50)}


class Layout:
    """Planes for the nodes that are not yet `drawn`."""

    def __init__(self, document: Document, drawn: set[str]) -> None:
        self._nodes = document.nodes
        self._children: defaultdict[str | None, list[Node]] = defaultdict(list)
        for node in document.nodes.values():
            if node.id not in drawn:
                self._children[node.parent].append(node)
        self._links: defaultdict[str, list[Link]] = defaultdict(list)
        for link in document.links.values():
            self._links[link.source].append(link)

    def planes(self) -> list[Plane]:
        pools = [node for node in self._children[None] if node.family is Family.POOL]
        planes = [self._collaboration(pools)] if any(self._has_work(pool.process) for pool in pools) else []
        for scope in list(self._children):
            if scope and self._has_work(scope):
                planes.append(replace(self._with_lanes(scope), title=self._nodes[scope].name or scope))
        return planes

    def _has_work(self, scope: str | None) -> bool:
        return scope is not None and any(node.in_flow for node in self._children.get(scope, ()))

    def _collaboration(self, pools: Sequence[Node]) -> Plane:
        contents = [self._with_lanes(p.process) if p.process and self._has_work(p.process) else None for p in pools]
        width = max(_room(content).right for content in contents if content) + HEADER
        plane, top = Plane(), 0.0
        for pool, content in zip(pools, contents, strict=True):
            box = Box(0, top, width, _room(content).bottom if content else 60)
            plane.shapes.append(Shape(node=pool, box=box, expanded=bool(content)))
            if content:
                plane.add(_stretch_lanes(content, width - HEADER), HEADER, top)
            top = box.bottom + _POOL_GAP
        return plane

    def _with_lanes(self, scope: str) -> Plane:
        """A scope's content inside its lanes. One without lanes gets the same margins."""
        lanes = [node for node in self._children[scope] if node.family is Family.LANE and node.members]
        homes = {member: lane for lane in lanes for member in lane.members}  # an inner lane comes after its outer one
        used = {lane.id for lane in homes.values()}
        lanes = [lane for lane in lanes if lane.id in used]
        if not lanes:
            return self._content(scope)
        numbers = {lane.id: number for number, lane in enumerate(lanes)}
        cells, arcs = self._graph(scope)
        homes = {arc.target: homes[arc.source] for arc in arcs if arc.source in homes} | homes
        grid = Grid({id: numbers[homes[id].id] if id in homes else 0 for id in cells}, arcs)
        block, plane = Block(cells, grid, len(lanes)), Plane()
        plane.add(block.plane, HEADER + _PADDING, 0)
        width = plane.extent().right + _PADDING
        for lane, top, bottom in zip(lanes, [0, *block.lane_bottoms], block.lane_bottoms, strict=False):
            plane.shapes.append(Shape(node=lane, box=Box(0, top, width, bottom - top), expanded=True))
        return plane

    def _content(self, scope: str) -> Plane:
        """Unconnected parts, such as event subprocesses, go one below the other."""
        plane, top = Plane(), float(_PADDING)
        for cells, arcs in _components(*self._graph(scope)):
            part = Block(cells, Grid(dict.fromkeys(cells, 0), arcs), 1).plane
            extent = part.extent()
            plane.add(part, round(_PADDING - extent.x), round(top - extent.y))
            top += extent.height + _PADDING
        return plane

    def _graph(self, scope: str) -> tuple[dict[str, Cell], list[Arc]]:
        # Taking the children out ensures that a scope is laid out once, even where ids repeat.
        nodes = {node.id: node for node in self._children.pop(scope) if _has_a_cell(node)}
        hosts = {id: node.id for id, node in nodes.items()}
        boundaries = defaultdict(list)
        for node in nodes.values():
            if node.attached_to in nodes and node.family is Family.EVENT and not nodes[node.attached_to].attached_to:
                hosts[node.id] = node.attached_to
                boundaries[node.attached_to].append(node)
        arcs = [_arc(link, nodes, hosts) for id in nodes for link in self._links[id] if link.target in nodes]
        linked = {end for arc in arcs for end in (arc.source, arc.target)}
        placed = [node for id, node in nodes.items() if hosts[id] == id and (node.in_flow or id in linked)]
        placed.sort(key=lambda node: node.kind != "startEvent")
        return {node.id: self._cell(node, boundaries[node.id]) for node in placed}, arcs

    def _cell(self, node: Node, boundaries: Sequence[Node]) -> Cell:
        if node.family in _SIZES:
            return Cell(node, *_SIZES[node.family], boundaries)
        if node.family is Family.ANNOTATION:
            return Cell(node, 140, len(wrap(node.name, 133, INSIDE_SIZE)) * INSIDE_SIZE * LEADING + 12)
        node = replace(node, name=node.name or node.id)
        width = max(100, boundary_pitch(boundaries) * (len(boundaries) - 1) + (100 if node.markers else 60))
        if not self._has_work(node.id):
            return Cell(node, max(width, 130 if len(node.name) > 40 else 100), 80, boundaries)
        content = Plane()
        content.add(self._content(node.id), 0, 6)
        extent = content.extent()
        width = max(width, extent.right + _PADDING, measure(node.name, INSIDE_SIZE) + 24)
        return Cell(node, width, extent.bottom + _PADDING, boundaries, content)


def _has_a_cell(node: Node) -> bool:
    return node.in_flow or node.family in (Family.DATA, Family.ANNOTATION)


def _arc(link: Link, nodes: dict[str, Node], hosts: dict[str, str]) -> Arc:
    if not link.name and link.default:
        link = replace(link, name="otherwise")  # its slash may lie on a stretch that several flows share
    if not link.name and link.condition and len(link.condition) <= _LONGEST_CONDITION:
        link = replace(link, name=link.condition)
    if nodes[link.source].in_flow:
        return Arc(link, hosts[link.source], hosts[link.target])
    return Arc(link, hosts[link.target], link.source, flipped=True)


def _components(cells: dict[str, Cell], arcs: list[Arc]) -> Iterator[tuple[dict[str, Cell], list[Arc]]]:
    touching = defaultdict(list)
    for arc in arcs:
        touching[arc.source].append(arc.target)
        touching[arc.target].append(arc.source)
    leaders: dict[str, str] = {}
    parts: defaultdict[str, tuple[dict[str, Cell], list[Arc]]] = defaultdict(lambda: ({}, []))
    for first, cell in cells.items():
        pending = [first]
        while pending:
            if (id := pending.pop()) not in leaders:
                leaders[id] = first
                pending += touching[id]
        parts[leaders[first]][0][first] = cell
    for arc in arcs:
        parts[leaders[arc.source]][1].append(arc)
    return iter(parts.values())


def _room(content: Plane) -> Box:
    """What a pool must enclose. Lanes bring their own margins."""
    has_lanes = any(shape.node.family is Family.LANE for shape in content.shapes)
    return content.extent().inset(0 if has_lanes else -_PADDING)


def _stretch_lanes(content: Plane, width: float) -> Plane:
    shapes = [
        replace(shape, box=replace(shape.box, width=width)) if shape.node.family is Family.LANE else shape
        for shape in content.shapes
    ]
    return replace(content, shapes=shapes)
