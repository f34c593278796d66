"""Draws each family of node in BPMN's notation, and finds the place for its name."""

from collections.abc import Callable, Sequence

from bpmnkit.diagram import icons, text
from bpmnkit.diagram.figures import SUBPROCESSES, Family, Node, Shape
from bpmnkit.diagram.geometry import Box
from bpmnkit.diagram.markup import number, path, place, rect, tag

HEADER = 30  # the strip that holds the name of a pool or a lane
_MARKER_PITCH = 18


def draw_shape(shape: Shape) -> str:
    return _PAINTERS[shape.node.family](shape)


def shape_label(shape: Shape, boundaries: Sequence[Box]) -> text.Label:
    name, box = shape.node.name, shape.box
    match shape.node.family:
        case Family.POOL | Family.LANE:
            return text.inside(name, _header(shape), upright=shape.horizontal == shape.expanded)
        case Family.ACTIVITY if shape.expanded:
            return text.inside(name, box.inset(7).moved(3, 0), corner=True)
        case Family.ACTIVITY:
            return _activity_label(shape, boundaries)
        case Family.ANNOTATION:
            return text.inside(name, Box(box.x + 5, box.y + 5, max(box.width - 7, 40), box.height + 10), corner=True)
        case Family.GROUP:
            return text.outside(name, shape.label or Box(box.x, box.y + 6, box.width, 0))
        case _:
            return text.outside(name, shape.label or Box(box.cx - 45, box.bottom + 6, text.OUTSIDE_WIDTH, 0))


def _header(shape: Shape) -> Box:
    box = shape.box
    if not shape.expanded:
        return box.inset(2)
    return Box(box.x, box.y, HEADER, box.height) if shape.horizontal else Box(box.x, box.y, box.width, HEADER)


def _activity_label(shape: Shape, boundaries: Sequence[Box]) -> text.Label:
    """Centred if that leaves the icon, markers and boundary events clear, and otherwise fitted between them."""
    box, room = shape.box, shape.box.inset(4)
    label = text.inside(shape.node.name, room)
    top = box.y + 22 if _corner_icon(shape) else room.y
    below = [event.y + 3 for event in boundaries if event.cy > box.cy and room.x < event.cx < room.right]
    bottom = min([box.bottom - 18 if _activity_markers(shape) else room.bottom, *below])
    if top <= label.box.y and label.box.bottom <= bottom:
        return label
    fitted = text.inside(shape.node.name, Box(room.x, top, room.width, bottom - top))
    return fitted if fitted.box.height <= bottom - top else label


def _activity(shape: Shape) -> str:
    box, kind = shape.box, shape.node.kind
    width = {"callActivity": 4, "eventSubProcess": 1.3, "transaction": 1.3}.get(kind, 1.8)
    outline = rect(box, rx=10, stroke_width=width, stroke_dasharray="1 4" if kind == "eventSubProcess" else None)
    inner = rect(box.inset(3), rx=7, fill="none") if kind == "transaction" else ""
    icon = place(_corner_icon(shape), box.x + 15, box.y + 14)
    return outline + inner + icon + _marker_row(box, _activity_markers(shape))


def _corner_icon(shape: Shape) -> str:
    node = shape.node
    if node.kind == "eventSubProcess" and not shape.expanded:
        return place(_event_face(node), 0, 0, scale=0.55)
    return icons.TASKS.get(node.icon or "", "")


def _activity_markers(shape: Shape) -> tuple[str, ...]:
    node = shape.node
    hides_more = (node.kind in SUBPROCESSES or node.icon == "callActivity") and not shape.expanded
    return (*node.markers, "collapsed") if hides_more else node.markers


def _marker_row(box: Box, markers: tuple[str, ...]) -> str:
    first = box.cx - _MARKER_PITCH * (len(markers) - 1) / 2
    row = (place(icons.MARKERS[name], first + _MARKER_PITCH * i, box.bottom - 11) for i, name in enumerate(markers))
    return "".join(row)


def _event(shape: Shape) -> str:
    box = shape.box
    return place(_event_face(shape.node), box.cx, box.cy, scale=min(box.width, box.height) / 36)


def _event_face(node: Node) -> str:
    dashes = None if node.interrupting else "5 4"
    if node.kind == "endEvent":
        rings = tag("circle", r=17, stroke_width=4)
    elif node.kind in ("startEvent", "eventSubProcess"):
        rings = tag("circle", r=18, stroke_width=1.8, stroke_dasharray=dashes)
    else:
        rings = "".join(tag("circle", r=radius, stroke_dasharray=dashes) for radius in (18, 15))
    symbols = icons.THROWING if node.kind in ("endEvent", "intermediateThrowEvent") else icons.CATCHING
    return rings + symbols.get(node.icon or "", "")


def _gateway(shape: Shape) -> str:
    box = shape.box
    face = path("M0-25L25 0L0 25L-25 0z", stroke_width=1.8) + icons.GATEWAYS.get(shape.node.icon or "", "")
    return place(face, box.cx, box.cy, scale=min(box.width, box.height) / 50)


def _pool(shape: Shape) -> str:
    header = rect(_header(shape), fill="none", stroke_width=1.5) if shape.expanded else ""
    return rect(shape.box, stroke_width=1.5) + header + _marker_row(shape.box, shape.node.markers)


def _lane(shape: Shape) -> str:
    return rect(shape.box, fill=None if shape.colours.fill else "none")


def _data(shape: Shape) -> str:
    box, node = shape.box, shape.node
    if node.kind == "message":
        return place(icons.ENVELOPE, box.cx, box.cy, scale=box.width / 18)
    if node.kind.startswith("dataStore"):
        return place(_cylinder(box.width, box.height), box.x, box.y)
    arrow = place(icons.DATA_ARROWS.get(node.kind, ""), box.x + 10, box.y + 10)
    return place(_sheet(box.width, box.height), box.x, box.y) + arrow + _marker_row(box.moved(0, 3), node.markers)


def _sheet(width: float, height: float) -> str:
    w, h, crease, fold = map(number, (width, height, width * 0.7, width * 0.3))
    return path(f"M0 0H{crease}L{w} {fold}V{h}H0z") + path(f"M{crease} 0V{fold}H{w}", fill="none")


def _cylinder(width: float, height: float) -> str:
    rim = height / 8
    arc, w = f"a{number(width / 2)} {number(rim)} 0 0 0", number(width)
    rims = "".join(f"M0 {number(rim * depth)}{arc} {w} 0" for depth in (1, 1.7, 2.4))
    return path(f"M0 {number(rim)}V{number(height - rim)}{arc} {w} 0V{number(rim)}{arc} -{w} 0z") + path(
        rims, fill="none"
    )


def _annotation(shape: Shape) -> str:
    box = shape.box
    return place(path(f"M12 0H0V{number(box.height)}H12", fill="none"), box.x, box.y)


def _group(shape: Shape) -> str:
    return rect(shape.box, rx=10, fill="none", stroke_dasharray="9 5 1 5")


_PAINTERS: dict[Family, Callable[[Shape], str]] = {
    Family.POOL: _pool,
    Family.LANE: _lane,
    Family.ACTIVITY: _activity,
    Family.EVENT: _event,
    Family.GATEWAY: _gateway,
    Family.DATA: _data,
    Family.ANNOTATION: _annotation,
    Family.GROUP: _group,
}
