"""Turns planes into SVG in two stages: the costly drawing once, and then any overlay on top of it.

The SVG has no ids, styles, scripts or links, so any number of them can share a page under a strict policy.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from bpmnkit.diagram.edges import draw_edge, edge_label, middle
from bpmnkit.diagram.figures import Colours, Edge, Family, Plane, Shape
from bpmnkit.diagram.geometry import Box
from bpmnkit.diagram.icons import PAPER
from bpmnkit.diagram.markup import escape, number, place, rect, tag
from bpmnkit.diagram.overlay import PALETTE, Overlay, badges, states_by_id, tooltip
from bpmnkit.diagram.shapes import draw_shape, shape_label
from bpmnkit.diagram.text import FONT, Label, measure

INK = "#232936"
_MARGIN = 24
_TITLE_SIZE = 15
_TITLE_ROOM = 34


class _Part(Struct, frozen=True, kw_only=True):
    """One element or flow, drawn but not yet coloured."""

    id: str
    classes: str
    box: Box  # where its badges go
    extent: Box
    body: str
    label: str
    colours: Colours
    container: bool = False

    def markup(self, states: Sequence[str] = (), title: str = "") -> str:
        colours = PALETTE[states[-1]] if states else self.colours
        ink = INK if states else colours.text or colours.line or INK
        label = self.label and tag("g", self.label, class_="bpmn-label", fill=ink, stroke="none")
        return tag(
            "g",
            title + self.body + label,
            class_=" ".join([self.classes, *states]),
            data_id=self.id,
            color=colours.line or INK,
            stroke="currentColor",
            fill=colours.fill or PAPER,
            fill_opacity=0.35 if self.container and states else None,
        )


class _Sheet:
    """One plane's parts, from the back to the front."""

    def __init__(self, plane: Plane, titled: bool) -> None:
        shapes = {shape.node.id: shape for shape in plane.shapes}
        boundaries = defaultdict(list)
        for shape in plane.shapes:
            boundaries[shape.node.attached_to].append(shape.box)
        self.parts = [_shape_part(shape, boundaries[shape.node.id]) for shape in sorted(plane.shapes, key=_depth)]
        self.parts += (_edge_part(edge, shapes) for edge in plane.edges)
        self.plain = [part.markup() for part in self.parts]
        box = Box.around(corner for part in self.parts for corner in part.extent.corners)
        self.title = ""
        if titled and (title := " ".join(plane.title.split())):
            width = max(box.width, measure(title, _TITLE_SIZE) * 1.1)
            box = Box(box.x, box.y - _TITLE_ROOM, width, box.height + _TITLE_ROOM)
            self.title = tag(
                "text", escape(title), x=box.x, y=box.y + _TITLE_SIZE, font_size=_TITLE_SIZE, font_weight="bold"
            )
        self.box = box

    def markup(self, overlay: Overlay, states: dict[str, list[str]]) -> str:
        parts = (
            part.markup(states[part.id], tooltip(overlay, part.id)) if part.id in states else plain
            for part, plain in zip(self.parts, self.plain, strict=True)
        )
        marks = (badges(overlay, part.id, part.box) for part in self.parts)
        return self.title + "".join(parts) + "".join(marks)


class Picture:
    """A file's planes, one below the other."""

    def __init__(self, planes: Sequence[Plane], description: str) -> None:
        self._sheets = [_Sheet(plane, titled=len(planes) > 1) for plane in planes]
        self._description = description
        width = max((sheet.box.width for sheet in self._sheets), default=0) + 2 * _MARGIN
        height = sum(sheet.box.height + 2 * _MARGIN for sheet in self._sheets) or 2 * _MARGIN
        self._box = Box(0, 0, round(width), round(height))

    def svg(self, overlay: Overlay) -> str:
        box = self._box
        return tag(
            "svg",
            rect(box, class_="bpmn-paper", fill=PAPER),
            *self._stack(overlay),
            xmlns="http://www.w3.org/2000/svg",
            class_="bpmn-diagram",
            role="img",
            aria_label=self._description,
            viewBox=f"0 0 {number(box.width)} {number(box.height)}",
            width=box.width,
            height=box.height,
            fill=INK,
            font_family=FONT,
            stroke_width=1.2,
            stroke_linecap="round",
            stroke_linejoin="round",
        )

    def _stack(self, overlay: Overlay) -> Iterator[str]:
        states, top = states_by_id(overlay), 0.0
        for sheet in self._sheets:
            yield place(sheet.markup(overlay, states), round(_MARGIN - sheet.box.x), round(top + _MARGIN - sheet.box.y))
            top += sheet.box.height + 2 * _MARGIN


def _depth(shape: Shape) -> tuple[bool, float, float]:
    """Tools list shapes in any order; the larger of two lies behind, or else the lower, clear of the other's label."""
    return shape.node.attached_to is not None, -shape.box.width * shape.box.height, -shape.box.y


def _shape_part(shape: Shape, boundaries: Sequence[Box]) -> _Part:
    node = shape.node
    label = shape_label(shape, boundaries) if node.name.strip() else None
    return _Part(
        id=node.id,
        classes=f"bpmn-element bpmn-{node.family}" + (" bpmn-container" if shape.expanded else ""),
        box=shape.box.inset(4) if node.family in (Family.EVENT, Family.GATEWAY) else shape.box,
        extent=_extent(shape.box, label),
        body=draw_shape(shape),
        label=label.markup() if label else "",
        colours=shape.colours,
        container=shape.expanded,
    )


def _edge_part(edge: Edge, shapes: dict[str, Shape]) -> _Part:
    label = edge_label(edge) if edge.link.name else None
    return _Part(
        id=edge.link.id,
        classes=f"bpmn-flow bpmn-{edge.link.kind}",
        box=Box(*middle(edge.points), 0, 0),
        extent=_extent(Box.around(edge.points), label),
        body=draw_edge(edge, shapes),
        label=label.markup() if label else "",
        colours=edge.colours,
    )


def _extent(box: Box, label: Label | None) -> Box:
    return Box.around(box.corners + label.box.corners) if label and not label.upright else box
