"""Reads the layout that a modeling tool saved (BPMN's diagram interchange). What cannot be read counts as absent."""

import re
from collections.abc import Mapping

from lxml.etree import _Element as Xml
from msgspec.structs import replace

from bpmnkit.diagram.figures import SUBPROCESSES, Colours, Edge, Family, Link, Node, Plane, Shape
from bpmnkit.diagram.geometry import Box

_OMG_COLOUR = "{http://www.omg.org/spec/BPMN/non-normative/color/1.0}"
_BPMN_IO_COLOUR = "{http://bpmn.io/schema/bpmn/biocolor/1.0}"
# A paint may also be url(...), which would fetch from elsewhere, so only these plain forms pass.
_COLOUR = re.compile(
    r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})|rgba?\(\d+%?(, ?[\d.]+%?){2,3}\)"
    r"|black|white|gr[ae]y|silver|red|maroon|orange|yellow|olive|lime|green|aqua|teal|blue|navy|fuchsia|purple"
)
_FARTHEST = 1e7


def reference(value: str | None) -> str:
    """The id in a reference, which may carry a namespace prefix."""
    return (value or "").strip().rpartition(":")[2]


def is_true(value: str | None) -> bool:
    return (value or "").strip().lower() in ("true", "1")


def read_planes(root: Xml, nodes: Mapping[str, Node], links: Mapping[str, Link]) -> list[Plane]:
    planes = (_plane(xml, nodes, links) for xml in root.iterfind("{*}BPMNDiagram/{*}BPMNPlane"))
    return [plane for plane in planes if plane.shapes]


def _plane(xml: Xml, nodes: Mapping[str, Node], links: Mapping[str, Link]) -> Plane:
    drawn = [
        (shape, node, box)
        for shape in xml.iterfind("{*}BPMNShape")
        if (node := nodes.get(_subject(shape))) and node.family is not Family.PROCESS
        if (box := _bounds(shape.find("{*}Bounds"))) and box.width and box.height
    ]
    parents = {node.parent for _, node, _ in drawn if node.in_flow}
    edges = (_edge(edge, link) for edge in xml.iterfind("{*}BPMNEdge") if (link := _link(edge, links)))
    subject = nodes.get(_subject(xml))
    return Plane(
        title=(subject and subject.name) or next(xml.iterancestors()).get("name", ""),
        shapes=[_shape(shape, node, box, parents) for shape, node, box in drawn],
        edges=[edge for edge in edges if len(edge.points) > 1],
    )


def _shape(xml: Xml, node: Node, box: Box, parents: set[str | None]) -> Shape:
    if node.family is Family.POOL:
        expanded = node.process is not None and (node.process in parents or is_true(xml.get("isExpanded", "true")))
    elif node.kind in SUBPROCESSES or node.kind == "callActivity":
        expanded = is_true(xml.get("isExpanded", str(node.id in parents)))
    else:
        expanded = node.family is Family.LANE
    if node.kind == "exclusiveGateway" and not is_true(xml.get("isMarkerVisible")):
        node = replace(node, icon=None)
    horizontal = is_true(xml.get("isHorizontal", str(box.width >= box.height)))
    return Shape(node=node, box=box, label=_label(xml), expanded=expanded, horizontal=horizontal, colours=_colours(xml))


def _link(xml: Xml, links: Mapping[str, Link]) -> Link | None:
    """An edge that stands for no element is how some tools show a data association."""
    if _subject(xml):
        return links.get(_subject(xml))
    return Link(id=xml.get("id", ""), kind="association", source="", target="")


def _edge(xml: Xml, link: Link) -> Edge:
    pairs = (_numbers(point, "x", "y") for point in xml.iterfind("{*}waypoint"))
    points = tuple((pair[0], pair[1]) for pair in pairs if pair)
    envelope = xml.get("messageVisibleKind") if link.kind == "messageFlow" else None
    return Edge(link=link, points=points, label=_label(xml), envelope=envelope, colours=_colours(xml))


def _subject(xml: Xml) -> str:
    return reference(xml.get("bpmnElement"))


def _label(xml: Xml) -> Box | None:
    box = _bounds(xml.find("{*}BPMNLabel/{*}Bounds"))
    return box if box and (box.x or box.y) else None


def _bounds(xml: Xml | None) -> Box | None:
    numbers = None if xml is None else _numbers(xml, "x", "y", "width", "height")
    return Box(*numbers) if numbers and min(numbers[2:]) >= 0 else None


def _numbers(xml: Xml, *names: str) -> list[float] | None:
    try:
        numbers = [float(xml.get(name, "0")) for name in names]
    except ValueError:
        return None
    return numbers if all(abs(number) < _FARTHEST for number in numbers) else None


def _colours(xml: Xml) -> Colours:
    label = xml.find("{*}BPMNLabel")
    return Colours(
        line=_colour(xml.get(f"{_OMG_COLOUR}border-color") or xml.get(f"{_BPMN_IO_COLOUR}stroke")),
        fill=_colour(xml.get(f"{_OMG_COLOUR}background-color") or xml.get(f"{_BPMN_IO_COLOUR}fill")),
        text=None if label is None else _colour(label.get(f"{_OMG_COLOUR}color")),
    )


def _colour(value: str | None) -> str | None:
    match = _COLOUR.fullmatch((value or "").strip().lower())
    return match[0] if match else None
