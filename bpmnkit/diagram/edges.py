"""Draws flows and associations. Arrowheads are plain paths: SVG markers need ids, which clash within a page."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from bpmnkit.diagram import icons, text
from bpmnkit.diagram.figures import Edge, Family, Link, Shape
from bpmnkit.diagram.geometry import Box, Point, between
from bpmnkit.diagram.markup import number, place, tag

_DASHES = {"messageFlow": "7 6", "association": "0.5 4.5"}


def draw_edge(edge: Edge, shapes: Mapping[str, Shape]) -> str:
    link, source = edge.link, shapes.get(edge.link.source)
    points = [point for point, _ in groupby(edge.points)]
    points = _clip(_clip(points, shapes.get(link.target))[::-1], source)[::-1]
    if len(points) < 2:
        return ""
    course = " ".join(f"{number(x)},{number(y)}" for x, y in points)
    line = tag("polyline", points=course, fill="none", stroke_width=1.6, stroke_dasharray=_DASHES.get(link.kind))
    tail, head = _ends(link, source)
    return line + _tip(tail, points[1], points[0]) + _tip(head, points[-2], points[-1]) + _envelope(edge)


def edge_label(edge: Edge) -> text.Label:
    return text.outside(edge.link.name, edge.label or _beside(edge))


def middle(points: Sequence[Point]) -> Point:
    return between(*_longest_segment(points), 0.5)


def _longest_segment(points: Sequence[Point]) -> tuple[Point, Point]:
    return max(pairwise(points), key=lambda segment: math.dist(*segment))


def _beside(edge: Edge) -> Box:
    width, height = text.outside_size(edge.link.name)
    segment = Box.around(_longest_segment(edge.points))
    gap = 16 if edge.envelope else 4
    if segment.width >= segment.height:
        return Box(segment.cx - width / 2, segment.cy - height - gap, width, height)
    return Box(segment.cx + gap, segment.cy - height / 2, width, height)


def _ends(link: Link, source: Shape | None) -> tuple[str, str]:
    if link.kind == "messageFlow":
        return icons.MESSAGE_ORIGIN, icons.HOLLOW_ARROW
    if link.kind == "association":
        return icons.OPEN_ARROW * (link.direction == "both"), icons.OPEN_ARROW * (link.direction != "none")
    if link.default:
        return icons.DEFAULT_SLASH, icons.ARROW
    if link.condition is not None and source and source.node.family is Family.ACTIVITY:
        return icons.CONDITION_DIAMOND, icons.ARROW
    return "", icons.ARROW


def _tip(symbol: str, before: Point, end: Point) -> str:
    return place(symbol, *end, angle=math.degrees(math.atan2(end[1] - before[1], end[0] - before[0])))


def _envelope(edge: Edge) -> str:
    if not edge.envelope:
        return ""
    fill = "#d5d9e0" if edge.envelope == "non_initiating" else icons.PAPER
    return place(tag("g", icons.ENVELOPE, fill=fill), *middle(edge.points), scale=1.2)


def _clip(points: list[Point], shape: Shape | None) -> list[Point]:
    """End a line at the shape's outline, since some tools save lines that run from centre to centre."""
    if shape is None or not _covers(shape, points[-1]) or _covers(shape, points[0]):
        return points
    last = max(index for index, point in enumerate(points) if not _covers(shape, point))
    outer, inner = points[last], points[last + 1]
    for _ in range(12):
        halfway = between(outer, inner, 0.5)
        outer, inner = (outer, halfway) if _covers(shape, halfway) else (halfway, inner)
    return [*points[: last + 1], inner]


def _covers(shape: Shape, point: Point) -> bool:
    box = shape.box
    dx, dy, radius = abs(point[0] - box.cx), abs(point[1] - box.cy), min(box.width, box.height) / 2 - 1
    if shape.node.family is Family.EVENT:
        return math.hypot(dx, dy) < radius
    if shape.node.family is Family.GATEWAY:
        return dx + dy < radius
    return box.inset(1).holds(point)
