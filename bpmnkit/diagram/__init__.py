"""Draws BPMN files as SVG, as their authors laid them out, with the state of a run on top.

In the SVG, each element is a `<g class="bpmn-element">` and each flow a `<g class="bpmn-flow">`, with its id in
`data-id` and its states as further classes. A page restyles one through `color` (its lines) and `fill`.
"""

from functools import lru_cache

from bpmnkit.diagram.figures import Document
from bpmnkit.diagram.from_graph import describe
from bpmnkit.diagram.from_xml import read_document
from bpmnkit.diagram.overlay import Overlay
from bpmnkit.diagram.picture import Picture
from bpmnkit.diagram.planes import choose_planes
from bpmnkit.limits import Limits
from bpmnkit.parser import is_xml, parse, read_bpmn

__all__ = ["Overlay", "draw"]


def draw(
    content: bytes,
    name: str = "<bytes>",
    *,
    process: str | None = None,
    overlay: Overlay | None = None,
    limits: Limits = Limits(),
) -> str:
    """A self-contained SVG of a BPMN file, or of a JSON or YAML definition.

    All of the file's diagrams are shown, one below the other, or only those that show `process`. Whatever has no
    layout gets one. Drawing the same content again, with any overlay, reuses the first drawing.

    Raises `ModelError` if the content is no model, and `NotFound` if it has no such process.
    """
    return _picture(content, name, process, limits).svg(overlay or Overlay())


@lru_cache(maxsize=64)
def _picture(content: bytes, name: str, process: str | None, limits: Limits) -> Picture:
    planes = choose_planes(_read(content, name, limits), process)
    titles = ", ".join(dict.fromkeys(plane.title for plane in planes if plane.title))
    return Picture(planes, f"BPMN diagram: {titles}" if titles else "BPMN diagram")


def _read(content: bytes, name: str, limits: Limits) -> Document:
    if is_xml(content):
        return read_document(read_bpmn(content, name, limits))
    return describe(parse(content, name, limits, draft=True))
