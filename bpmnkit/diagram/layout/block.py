"""Turns a grid into coordinates: sizes its rows and columns, places the shapes and routes the links between them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec import Struct

from bpmnkit.diagram.figures import Edge, Family, Node, Plane, Shape
from bpmnkit.diagram.geometry import Box, Point
from bpmnkit.diagram.layout.grid import Arc, Grid, Row
from bpmnkit.diagram.text import outside_size

EVENT = 36
_GAP = 56
_ROW_PADDING = 20
_BOUNDARY_LABEL = 72


class Cell(Struct, frozen=True):
    """A node with its size, its boundary events, and for a subprocess what it holds."""

    node: Node
    width: float
    height: float
    boundaries: Sequence[Node] = ()
    content: Plane | None = None  # relative to the cell's top left corner

    @property
    def label(self) -> tuple[float, float]:
        """The size of the name, where that stands outside the shape."""
        return (0, 0) if self.node.family in (Family.ACTIVITY, Family.ANNOTATION) else outside_size(self.node.name)

    @property
    def reach(self) -> tuple[float, float]:
        """How far it extends above and below its centre."""
        half = self.height / 2
        if self.node.family is Family.GATEWAY:
            return half + self.label[1], half
        hanging = (EVENT / 2 + outside_size(event.name, _BOUNDARY_LABEL)[1] for event in self.boundaries)
        return half, half + max(hanging, default=self.label[1])


def boundary_pitch(events: Sequence[Node]) -> float:
    return max((max(EVENT + 8, outside_size(event.name, _BOUNDARY_LABEL)[0] + 14) for event in events), default=0)


class Block:
    """The laid-out nodes of one grid, with its top left corner at the origin."""

    def __init__(self, cells: Mapping[str, Cell], grid: Grid, lanes: int) -> None:
        self._cells, self._grid = cells, grid
        self._arcs = [arc for arcs in grid.outgoing.values() for arc in arcs]
        self._spans = self._size_columns()
        self._centres, self.lane_bottoms = self._size_rows(lanes)
        self._stacks: defaultdict[int, list[Row]] = defaultdict(list)
        for id in sorted(cells, key=grid.rows.__getitem__):
            self._stacks[grid.columns[id]].append(grid.rows[id])
        self._boxes = {id: self._box(cell) for id, cell in cells.items()}
        for id, cell in cells.items():
            self._boxes.update(self._boundary_boxes(cell, self._boxes[id]))
        self.plane = Plane(edges=[self._edge(arc) for arc in self._arcs])
        self._ports = {point for edge in self.plane.edges for point in (edge.points[0], edge.points[-1])}
        for cell in cells.values():
            self._add_shapes(cell)

    def _size_columns(self) -> dict[int, tuple[float, float]]:
        widths: defaultdict[int, float] = defaultdict(float)
        gaps: defaultdict[int, float] = defaultdict(lambda: _GAP)
        for id, cell in self._cells.items():
            column = self._grid.columns[id]
            # A name may move to one side of its shape, and reach into the gap there.
            widths[column] = max(widths[column], cell.width, 2 * (cell.label[0] + 16 - _GAP))
        for arc in self._arcs:
            column = self._grid.columns[arc.source]
            gaps[column] = max(gaps[column], outside_size(arc.link.name)[0] + 44)
        spans, x = {}, 0.0
        for column in sorted(widths):
            spans[column] = x, x + widths[column]
            x += widths[column] + gaps[column]
        return spans

    def _size_rows(self, lanes: int) -> tuple[dict[Row, float], list[float]]:
        needs = [(self._grid.rows[id], *cell.reach) for id, cell in self._cells.items()]
        needs += [(arc.track, outside_size(arc.link.name)[1], 0) for arc in self._arcs]
        needs += [((lane, 0), 20, 20) for lane in range(lanes)]
        centres, bottoms, y = {}, [0.0] * lanes, 0.0
        for row, group in groupby(sorted(needs), key=lambda need: need[0]):
            _, above, below = zip(*group, strict=True)
            centres[row] = y = round(y + _ROW_PADDING + max(above))
            bottoms[row[0]] = y = y + max(below) + _ROW_PADDING
        return centres, bottoms

    def _box(self, cell: Cell) -> Box:
        left, right = self._spans[self._grid.columns[cell.node.id]]
        y = self._centres[self._grid.rows[cell.node.id]]
        return Box.centred(round((left + right) / 2), y, cell.width, cell.height)

    def _boundary_boxes(self, cell: Cell, host: Box) -> dict[str, Box]:
        """From the right, in the order of their branches' rows, so that those do not cross."""
        tracks = {arc.link.source: arc.track for arc in self._grid.outgoing[cell.node.id]}
        events = sorted(cell.boundaries, key=lambda event: tracks.get(event.id, (0, 0)))
        pitch = boundary_pitch(events)
        return {
            event.id: Box.centred(host.right - 22 - index * pitch, host.bottom, EVENT, EVENT)
            for index, event in enumerate(events)
        }

    def _add_shapes(self, cell: Cell) -> None:
        box = self._boxes[cell.node.id]
        self.plane.shapes.append(Shape(node=cell.node, box=box, label=self._label(cell), expanded=bool(cell.content)))
        if cell.content:
            self.plane.add(cell.content, box.x, box.y)
        for event in cell.boundaries:
            circle, (width, height) = self._boxes[event.id], outside_size(event.name, _BOUNDARY_LABEL)
            label = Box(circle.cx - width - 6, circle.bottom + 2, width, height)
            self.plane.shapes.append(Shape(node=event, box=circle, label=label))

    def _label(self, cell: Cell) -> Box | None:
        """Above a gateway and below an event, moved aside where a line leaves there."""
        box, (width, height) = self._boxes[cell.node.id], cell.label
        above = cell.node.family is Family.GATEWAY
        crossed = (box.cx, box.y if above else box.bottom) in self._ports
        x = box.cx - (width + 8 if crossed else width / 2)
        return Box(x, box.y - height - 4 if above else box.bottom + 5, width, height) if width else None

    def _edge(self, arc: Arc) -> Edge:
        y = self._centres[arc.track]
        leaving, arriving = self._leave(arc, y), self._arrive(arc, y)
        width, height = outside_size(arc.link.name)
        x = leaving[-1][0] + (-width - 10 if arc.backward else 10)
        points = (*leaving, *arriving)
        return Edge(
            link=arc.link,
            points=points[::-1] if arc.flipped else points,
            label=Box(x, y - height - 5, width, height) if width else None,
        )

    def _leave(self, arc: Arc, y: float) -> list[Point]:
        """From the source to the arc's track: straight on, straight up or down, or through the gap after it."""
        gap = self._spans[self._grid.columns[arc.source]][1] + 18
        clear, cell = self._clear(arc.source, arc.track), self._cells[arc.source]
        if arc.link.source not in self._cells:
            event = self._boxes[arc.link.source]
            if clear and y > event.bottom:
                return [(event.cx, event.bottom), (event.cx, y)]
            below = self._boxes[arc.source].cy + cell.reach[1] + 12
            return [(event.cx, event.bottom), (event.cx, below), (gap, below), (gap, y)]
        box = self._boxes[arc.source]
        if arc.track == self._grid.rows[arc.source]:
            return [(box.right, y)]
        if clear and arc.source != arc.target and (y < box.y or not cell.boundaries):
            return [(box.cx, box.y if y < box.y else box.bottom), (box.cx, y)]
        return [(box.right, box.cy), (gap, box.cy), (gap, y)]

    def _arrive(self, arc: Arc, y: float) -> list[Point]:
        box, cell = self._boxes[arc.target], self._cells[arc.target]
        if arc.track == self._grid.rows[arc.target]:
            return [(box.x, y)]
        # Branches leave by the top and the bottom too, and a line in must not lie on a line out.
        row = self._grid.rows[arc.target]
        taken = any(out.track != row and (out.track < row) == (y < box.y) for out in self._grid.outgoing[arc.target])
        if self._clear(arc.target, arc.track) and not taken and (y < box.y or not cell.boundaries):
            return [(box.cx, y), (box.cx, box.y if y < box.y else box.bottom)]
        gap = self._spans[self._grid.columns[arc.target]][0] - 24
        return [(gap, y), (gap, box.cy), (box.x, box.cy)]

    def _clear(self, id: str, track: Row) -> bool:
        """Whether no other node stands in this one's column, between it and the track."""
        low, high = sorted((self._grid.rows[id], track))
        stack = self._stacks[self._grid.columns[id]]
        return bisect_right(stack, high) - bisect_left(stack, low) == 1
