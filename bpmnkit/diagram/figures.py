"""What a picture is made of: nodes and links say what to draw, shapes and edges say where.

The executable graph will not do here, since a diagram also shows pools, data and notes, and may be unfinished.
"""

from enum import StrEnum
from typing import Self

from msgspec import Struct, field
from msgspec.structs import replace

from bpmnkit.diagram.geometry import Box, Point


class Family(StrEnum):
    PROCESS = "process"
    POOL = "pool"
    LANE = "lane"
    ACTIVITY = "activity"
    EVENT = "event"
    GATEWAY = "gateway"
    DATA = "data"
    ANNOTATION = "annotation"
    GROUP = "group"


SUBPROCESSES = frozenset({"subProcess", "eventSubProcess", "adHocSubProcess", "transaction"})
_TASKS = ("manual", "service", "send", "receive", "user", "script", "businessRule")
_KINDS = {
    Family.PROCESS: ("process",),
    Family.POOL: ("participant",),
    Family.LANE: ("lane",),
    Family.ACTIVITY: ("task", "callActivity", *SUBPROCESSES, *(f"{task}Task" for task in _TASKS)),
    Family.EVENT: ("startEvent", "endEvent", "intermediateCatchEvent", "intermediateThrowEvent", "boundaryEvent"),
    Family.GATEWAY: ("exclusiveGateway", "parallelGateway", "inclusiveGateway", "eventBasedGateway", "complexGateway"),
    Family.DATA: (
        "dataObject",
        "dataObjectReference",
        "dataStore",
        "dataStoreReference",
        "dataInput",
        "dataOutput",
        "message",
    ),
    Family.ANNOTATION: ("textAnnotation",),
    Family.GROUP: ("group",),
}
FAMILIES = {kind: family for family, kinds in _KINDS.items() for kind in kinds}


class Node(Struct, frozen=True, kw_only=True):
    id: str
    kind: str  # a key of FAMILIES
    name: str = ""
    parent: str | None = None  # the process or subprocess that holds it
    icon: str | None = None  # an event's trigger, a task's type or a gateway's sign
    markers: tuple[str, ...] = ()
    interrupting: bool = True
    attached_to: str | None = None
    process: str | None = None  # of a pool
    members: tuple[str, ...] = ()  # of a lane

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind]

    @property
    def in_flow(self) -> bool:
        """Whether tokens pass through it."""
        return self.family in (Family.ACTIVITY, Family.EVENT, Family.GATEWAY)


class Link(Struct, frozen=True, kw_only=True):
    id: str
    kind: str  # "sequenceFlow", "messageFlow" or "association"
    source: str
    target: str
    name: str = ""
    condition: str | None = None
    default: bool = False
    direction: str = "one"  # "none", "one" or "both"


class Colours(Struct, frozen=True):
    line: str | None = None
    fill: str | None = None
    text: str | None = None


class Shape(Struct, frozen=True, kw_only=True):
    node: Node
    box: Box
    label: Box | None = None
    expanded: bool = False  # other shapes lie inside it
    horizontal: bool = True
    colours: Colours = Colours()

    def moved(self, dx: float, dy: float) -> Self:
        return replace(self, box=self.box.moved(dx, dy), label=self.label and self.label.moved(dx, dy))


class Edge(Struct, frozen=True, kw_only=True):
    link: Link
    points: tuple[Point, ...]
    label: Box | None = None
    envelope: str | None = None  # "initiating" or "non_initiating", where a message flow shows its message
    colours: Colours = Colours()

    def moved(self, dx: float, dy: float) -> Self:
        points = tuple((x + dx, y + dy) for x, y in self.points)
        return replace(self, points=points, label=self.label and self.label.moved(dx, dy))


class Plane(Struct, kw_only=True):
    """One diagram. A file may hold several."""

    title: str = ""
    shapes: list[Shape] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)

    def add(self, other: "Plane", dx: float, dy: float) -> None:
        self.shapes += (shape.moved(dx, dy) for shape in other.shapes)
        self.edges += (edge.moved(dx, dy) for edge in other.edges)

    def extent(self) -> Box:
        figures: list[Shape | Edge] = [*self.shapes, *self.edges]
        boxes = [shape.box for shape in self.shapes] + [figure.label for figure in figures if figure.label]
        corners = [corner for box in boxes for corner in box.corners]
        return Box.around(corners + [point for edge in self.edges for point in edge.points] or [(0, 0)])


class Document(Struct, kw_only=True):
    """One file's nodes and links by id, in document order, and the planes that its author drew."""

    nodes: dict[str, Node]
    links: dict[str, Link]
    planes: list[Plane] = field(default_factory=list)
