"""Gives the nodes of one scope their columns and rows, and each link a row to run along.

A node's column is the length of the longest path to it. Rows come from a depth-first walk that keeps the longest
path straight and hangs each other branch below whatever already spans its columns. Inner branches are met first, so
properly nested splits and joins never cross. Long links get no filler nodes, which keeps the work about linear.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from bpmnkit.diagram.figures import Link

Row = tuple[int, int]  # the lane, and the row within it; loops and shortcuts may run above row 0


class Arc(Struct, eq=False):
    """A link between two nodes of the grid. One from a boundary event counts as coming from its activity."""

    link: Link
    source: str
    target: str
    flipped: bool = False  # notes and data follow the node that they belong to, whichever way their link points
    backward: bool = False
    track: Row = (0, 0)

    @property
    def aside(self) -> bool:
        """Whether it branches off the normal flow."""
        return self.link.source != self.source or self.link.kind != "sequenceFlow"


class Grid:
    def __init__(self, lanes: Mapping[str, int], arcs: Sequence[Arc]) -> None:
        """`lanes` has the lane number of every node, with start events first."""
        self.lanes = lanes
        self.outgoing: dict[str, list[Arc]] = {id: [] for id in lanes}
        for arc in arcs:
            self.outgoing[arc.source].append(arc)
        entered = {arc.target for arc in arcs}
        order = self._sort(sorted(lanes, key=entered.__contains__))
        self.columns = self._rank(order)
        self._put_longest_first(order)
        self.rows: dict[str, Row] = {}
        self._overhead: list[Arc] = []
        self._depths = {lane: [0] * (max(self.columns.values()) + 1) for lane in set(lanes.values())}
        for id in sorted(lanes, key=self.columns.__getitem__):
            if id not in self.rows:
                self._walk(id)
        for arc in sorted((arc for arc in arcs if arc.backward), key=self._length):
            self._bypass(arc)
        self._add_overhead()

    def _forward(self, id: str) -> list[Arc]:
        return [arc for arc in self.outgoing[id] if not arc.backward]

    def _sort(self, roots: Sequence[str]) -> list[str]:
        """Mark the arcs that close a loop, and order the nodes so that all other arcs point onwards."""
        finished: dict[str, None] = {}
        for root in roots:
            path: dict[str, Iterator[Arc]] = {} if root in finished else {root: iter(self.outgoing[root])}
            while path:
                id, arcs = path.popitem()
                if (arc := next(arcs, None)) is None:
                    finished[id] = None
                    continue
                path[id] = arcs
                arc.backward = arc.target in path
                if not arc.backward and arc.target not in finished:
                    path[arc.target] = iter(self.outgoing[arc.target])
        return list(reversed(finished))

    def _rank(self, order: Sequence[str]) -> dict[str, int]:
        columns = dict.fromkeys(order, 0)
        for id in order:
            arcs = self._forward(id)
            for arc in arcs:
                # A spare column between two splits lets a short branch of the first end before the second begins.
                spare = len(arcs) > 1 and not arc.aside and len(self.outgoing[arc.target]) > 1
                columns[arc.target] = max(columns[arc.target], columns[id] + 1 + spare)
        return columns

    def _put_longest_first(self, order: Sequence[str]) -> None:
        remaining: dict[str, int] = {}
        for id in reversed(order):
            remaining[id] = 1 + max((remaining[arc.target] for arc in self._forward(id)), default=0)
            self.outgoing[id].sort(key=lambda arc: (arc.aside, -remaining.get(arc.target, 0)))

    def _walk(self, root: str) -> None:
        branches = self._add_chain(root, None)
        while branches:
            arc = branches.pop()
            if arc.target in self.rows:
                self._bypass(arc)
            else:
                branches += self._add_chain(arc.target, arc)

    def _add_chain(self, first: str, entry: Arc | None) -> list[Arc]:
        """Put a run of nodes on one new row. Returns the branches that leave it, the next to place last."""
        nodes, arcs = self._chain(first)
        end = arcs[-1].target if arcs else first
        row = self._reserve(self.lanes[first], self.columns[entry.source if entry else first], self.columns[end])
        self.rows.update(dict.fromkeys(nodes, row))
        straight = {*arcs, entry} if entry else set(arcs)
        for arc in straight:
            arc.track = row
        return [arc for id in nodes for arc in reversed(self._forward(id)) if arc not in straight]

    def _chain(self, first: str) -> tuple[list[str], list[Arc]]:
        nodes = [first]
        arcs: list[Arc] = []
        while (onward := self._forward(nodes[-1])) and not (arc := onward[0]).aside:
            if arc.target in self.rows:
                return nodes, [*arcs, arc]
            if self.lanes[arc.target] != self.lanes[first]:
                break
            nodes.append(arc.target)
            arcs.append(arc)
        return nodes, arcs

    def _reserve(self, lane: int, first: int, last: int) -> Row:
        return lane, _claim(self._depths[lane], first, last)

    def _bypass(self, arc: Arc) -> None:
        """Find a row for an arc between two placed nodes. Those of the top row wait, to go above it."""
        lane, row = self.rows[arc.source]
        if row == 0 and not arc.aside and (arc.backward or self.rows[arc.target] == (lane, 0)):
            self._overhead.append(arc)
        else:
            arc.track = self._reserve(lane, *self._span(arc))

    def _add_overhead(self) -> None:
        heights = {lane: [0] * len(depths) for lane, depths in self._depths.items()}
        for arc in sorted(self._overhead, key=self._length):
            lane = self.lanes[arc.source]
            arc.track = lane, -1 - _claim(heights[lane], *self._span(arc))

    def _span(self, arc: Arc) -> list[int]:
        return sorted((self.columns[arc.source], self.columns[arc.target]))

    def _length(self, arc: Arc) -> int:
        return abs(self.columns[arc.source] - self.columns[arc.target])


def _claim(levels: list[int], first: int, last: int) -> int:
    """Take the nearest level beyond all that are in use over these columns."""
    level = max(levels[first : last + 1])
    levels[first : last + 1] = [level + 1] * (last + 1 - first)
    return level
