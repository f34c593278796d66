"""Plain right-angled edges between shapes that already have their places."""

from collections.abc import Sequence

from bpmnkit.diagram.figures import Edge, Family, Link, Shape
from bpmnkit.diagram.geometry import Box, Point

_CLEARANCE = 20


def join(link: Link, source: Shape, target: Shape, pools: Sequence[Box]) -> Edge:
    if source.box.bottom < target.box.y or target.box.bottom < source.box.y:
        return Edge(link=link, points=_up_or_down(source, target, pools if link.kind == "messageFlow" else ()))
    return Edge(link=link, points=_sideways(source.box, target.box))


def _up_or_down(source: Shape, target: Shape, pools: Sequence[Box]) -> tuple[Point, ...]:
    down = source.box.y < target.box.y
    start, end = (source.box.bottom, target.box.y) if down else (source.box.y, target.box.bottom)
    first, last = _port(source, target, down), _port(target, source, down)
    turn = (start + end) / 2
    if pool := next((pool for pool in pools if pool.holds((source.box.cx, source.box.cy))), None):
        turn = pool.bottom + _CLEARANCE if down else pool.y - _CLEARANCE
    return (first, start), (first, turn), (last, turn), (last, end)


def _port(shape: Shape, other: Shape, down: bool) -> float:
    """Where a line meets the top or the bottom. A request and its reply keep apart, and off the middle."""
    if shape.node.family is Family.POOL and shape.box.x < other.box.cx < shape.box.right:
        shape = other
    if shape.node.family in (Family.EVENT, Family.GATEWAY):
        return shape.box.cx
    return shape.box.cx + (-_CLEARANCE if down else _CLEARANCE)


def _sideways(source: Box, target: Box) -> tuple[Point, ...]:
    start, end = (source.right, target.x) if source.x < target.x else (source.x, target.right)
    turn = (start + end) / 2
    return (start, source.cy), (turn, source.cy), (turn, target.cy), (end, target.cy)
