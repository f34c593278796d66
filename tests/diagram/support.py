"""Models with a layout, and a reader for the SVG that they become."""

import re
from pathlib import Path

from lxml import etree

from bpmnkit.diagram import draw
from bpmnkit.diagram.from_xml import read_document
from bpmnkit.diagram.planes import choose_planes
from bpmnkit.parser import read_bpmn
from tests.bpmn import model

EXPENSE = (Path(__file__).parents[2] / "samples/expense/expense.bpmn").read_bytes()
_NAMESPACES = (
    'xmlns="http://www.omg.org/spec/BPMN/20100524/DI" xmlns:dc="http://www.omg.org/spec/DD/20100524/DC" '
    'xmlns:di="http://www.omg.org/spec/DD/20100524/DI" xmlns:bioc="http://bpmn.io/schema/bpmn/biocolor/1.0" '
    'xmlns:color="http://www.omg.org/spec/BPMN/non-normative/color/1.0"'
)


def bounds(x, y, width, height):
    return f'<dc:Bounds x="{x}" y="{y}" width="{width}" height="{height}"/>'


def shape(id, x=0, y=0, width=100, height=80, attributes="", label=None):
    inner = bounds(x, y, width, height) + (f"<BPMNLabel>{bounds(*label)}</BPMNLabel>" if label else "")
    return f'<BPMNShape bpmnElement="{id}" {attributes}>{inner}</BPMNShape>'


def edge(id, *points):
    waypoints = "".join(f'<di:waypoint x="{x}" y="{y}"/>' for x, y in points)
    return f'<BPMNEdge bpmnElement="{id}">{waypoints}</BPMNEdge>'


def plane(*figures, of="main"):
    return f'<BPMNDiagram {_NAMESPACES}><BPMNPlane bpmnElement="{of}">{"".join(figures)}</BPMNPlane></BPMNDiagram>'


def laid_out(elements, *figures, declarations=""):
    return model(elements, declarations=declarations + plane(*figures))


def without_layout(content):
    return re.sub(rb"(?s)<(\w+:)?BPMNDiagram.*BPMNDiagram>", b"", content)


def planes(content):
    return choose_planes(read_document(read_bpmn(content)), None)


def groups(content, **options):
    """The group of each element and flow, by id, from the back to the front."""
    return {group.get("data-id"): group for group in picture(content, **options).iterfind(".//*[@data-id]")}


def picture(content, **options):
    return etree.fromstring(draw(content, **options))


def lines(group):
    return [span.text or "" for span in group.iterfind(".//{*}tspan")]


def look(group):
    """What a group draws, whatever its id."""
    return b"".join(etree.tostring(child) for child in group)
