"""BPMN's small symbols, each drawn around the origin. Lines take `currentColor`; open areas inherit the fill."""

import math

from bpmnkit.diagram.markup import number, path, place, tag

SOLID = "currentColor"
PAPER = "#fff"


def _ring(radius: float, **attributes: str | float) -> str:
    return tag("circle", r=radius, **attributes)


def _polar(radius: float, degrees: float) -> str:
    angle = math.radians(degrees)
    return f"{number(radius * math.sin(angle))} {number(-radius * math.cos(angle))}"


def _polygon(corners: list[str]) -> str:
    return f"M{'L'.join(corners)}z"


_PENTAGON = _polygon([_polar(10, 72 * corner) for corner in range(5)])
_CROSS = "M-3-10h6v7h7v6h-7v7h-6v-7h-7v-6h7z"
_REWIND = "M-1-6.5v13L-10 0zM8-6.5v13L-1 0z"
_TOOTH = ((6, -15), (8.3, -9), (8.3, 9), (6, 15))
_GEAR = path(_polygon([_polar(r, 45 * tooth + turn) for tooth in range(8) for r, turn in _TOOTH])) + _ring(2.8)
_TICKS = "".join(f"M{_polar(8.5, 30 * hour)}L{_polar(11, 30 * hour)}" for hour in range(12))

ENVELOPE = path("M-9-6.5h18v13h-18z") + path("M-9-6.5L0 1L9-6.5", fill="none")
SENT_ENVELOPE = path("M-8-6.5h16L0-.3zM-9.5-5L0 2.2L9.5-5V7h-19z", fill=SOLID, stroke="none")

_OUTLINES = {
    "error": "M-8.5 9L-3.5-8.5L3 1.5L8.5-9L3.5 8.5L-3-1.5z",
    "escalation": "M0-10L7.5 8.5L0 2L-7.5 8.5z",
    "signal": "M0-10.5L9.5 6h-19z",
    "compensate": _REWIND,
    "link": "M-8-3.5H2V-8L10 0L2 8V3.5H-8z",
    "cancel": "M0-4L5-9L9-5L4 0L9 5L5 9L0 4L-5 9L-9 5L-4 0L-9-5L-5-9z",
    "multiple": _PENTAGON,
    "parallelMultiple": _CROSS,
}
CATCHING = {trigger: path(outline) for trigger, outline in _OUTLINES.items()} | {
    "message": ENVELOPE,
    "timer": _ring(11, stroke_width=1.6) + path(_TICKS, stroke_width=0.8) + path("M2-7L0 0H5", fill="none"),
    "conditional": path("M-7-9h14v18h-14zM-4.5-5.4h9M-4.5-1.8h9M-4.5 1.8h9M-4.5 5.4h9"),
    "terminate": _ring(10.5, fill=SOLID),
}
THROWING = (
    CATCHING
    | {trigger: path(outline, fill=SOLID) for trigger, outline in _OUTLINES.items()}
    | {"message": SENT_ENVELOPE}
)

TASKS = {
    "userTask": path("M-8 8.5V5C-8 2-5 .5-2.5 0h5C5 .5 8 2 8 5V8.5zM-4.5 5V8.5M4.5 5V8.5")
    + tag("circle", cy=-3.8, r=4.3)
    + path("M-4.2-4.2A4.2 4.2 0 0 1 4.2-4.2Q1-4.5-.5-6Q-2-4.5-4.2-4.2z", fill=SOLID),
    "serviceTask": place(_GEAR, -1.5, -1, scale=0.85) + place(_GEAR, 3, 3, scale=0.85),
    "scriptTask": path("M-4-8H8C1-3 11 3 4 8H-8C-1 3-11-3-4-8z") + path("M-3.5-4h6M-3 0h6M-2.5 4h6", fill="none"),
    "businessRuleTask": path("M-9-7h19v14h-19zM-9 2h19M-4-3V7") + path("M-9-7h19v4h-19z", fill=SOLID, fill_opacity=0.4),
    "manualTask": path(
        "M-9-2L-4-7H1.5a1.3 1.3 0 0 1 0 2.6H8.5a1.4 1.4 0 0 1 0 2.8h1a1.4 1.4 0 0 1 0 2.8h-1"
        "a1.4 1.4 0 0 1 0 2.8h-2a1.4 1.4 0 0 1 0 2.8H-6Q-9 6.8-9 4z"
    )
    + path("M-3-4.4H2M1-1.6H9M1 1.2H9M1 4H7", fill="none"),
    "sendTask": SENT_ENVELOPE,
    "receiveTask": ENVELOPE,
    "receiveTaskStart": _ring(9.5) + place(ENVELOPE, 0, 0, scale=0.65),
}

_EVENT_CHOICE = _ring(14) + place(path(_PENTAGON, stroke_width=1.8), 0, 0, scale=0.8)
GATEWAYS = {
    "exclusiveGateway": path("M-7-8L7 8M7-8L-7 8", stroke_width=4, stroke_linecap="butt"),
    "parallelGateway": path("M0-13V13M-13 0H13", stroke_width=4, stroke_linecap="butt"),
    "inclusiveGateway": _ring(11.5, stroke_width=2.8),
    "complexGateway": path("M0-13V13M-13 0H13M-9-9L9 9M9-9L-9 9", stroke_width=3.2, stroke_linecap="butt"),
    "eventBasedGateway": _EVENT_CHOICE + _ring(11.3, fill="none"),
    "eventBasedGatewayStart": _EVENT_CHOICE,
    "parallelEventGateway": _ring(14) + path(_CROSS),
}

MARKERS = {
    "loop": path("M2.5 5.2A5.7 5.7 0 1 0-3.8 4.2M-7.5 4.6H-3.4V.5", fill="none", stroke_width=1.5),
    "parallel": path("M-4-5V5M0-5V5M4-5V5", stroke_width=2, stroke_linecap="butt"),
    "sequential": path("M-5-4H5M-5 0H5M-5 4H5", stroke_width=2, stroke_linecap="butt"),
    "compensation": place(path(_REWIND, stroke_width=1.5), 0, 0, scale=0.75),
    "adHoc": path("M-6 1.5C-3-6 3 6 6-1.5", fill="none", stroke_width=2),
    "collapsed": path("M-6.5-6.5h13v13h-13zM0-4V4M-4 0H4"),
}

DATA_ARROWS = {
    "dataInput": place(path(_OUTLINES["link"], stroke_width=1.6), 0, 0, scale=0.65),
    "dataOutput": place(path(_OUTLINES["link"], fill=SOLID), 0, 0, scale=0.65),
}

# These sit on the end of a line that points along the x axis.
ARROW = path("M-1 0L-11-4.5v9z", fill=SOLID)
HOLLOW_ARROW = path("M-1 0L-11-4.5v9z", fill=PAPER)
OPEN_ARROW = path("M-9-4.5L0 0L-9 4.5", fill="none")
MESSAGE_ORIGIN = tag("circle", cx=-3.5, r=3.5, fill=PAPER)
DEFAULT_SLASH = path("M-7-5L-13 5")
CONDITION_DIAMOND = path("M0 0L-8-4.5L-16 0L-8 4.5z", fill=PAPER)
