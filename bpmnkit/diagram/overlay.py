"""What a run, a test or a check adds to a diagram."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from bpmnkit.diagram.figures import Colours
from bpmnkit.diagram.geometry import Box, Point
from bpmnkit.diagram.icons import PAPER
from bpmnkit.diagram.markup import escape, rect, tag
from bpmnkit.diagram.text import measure

# Where an element is in several states, the last one here colours it.
PALETTE = {
    "missed": Colours("#b45309", "#fef3c7"),
    "visited": Colours("#15803d", "#e3f7e9"),
    "active": Colours("#1d4ed8", "#dbeafe"),
    "problem": Colours("#c81e1e", "#fee2e2"),
}


class Overlay(Struct, frozen=True, kw_only=True):
    """States and counts, by the id of an element or a flow. Ids that the diagram does not show are ignored.

    Each state colours the element and becomes a class of its group: `visited`, `active`, `missed` or `problem`.
    """

    visited: Collection[str] = frozenset()
    active: Collection[str] = frozenset()
    missed: Collection[str] = frozenset()  # what no test reached
    problems: Mapping[str, str | Sequence[str]] = {}  # one message or several, shown as a tooltip
    tokens: Mapping[str, int] = {}
    incidents: Mapping[str, int] = {}


def states_by_id(overlay: Overlay) -> dict[str, list[str]]:
    troubled = [id for id, messages in overlay.problems.items() if messages]
    members = {"missed": overlay.missed, "visited": overlay.visited, "active": overlay.active, "problem": troubled}
    states: dict[str, list[str]] = {}
    for state in PALETTE:
        for id in set(members[state]):
            states.setdefault(id, []).append(state)
    return states


def tooltip(overlay: Overlay, id: str) -> str:
    messages = overlay.problems.get(id)
    if not messages:
        return ""
    return tag("title", escape(messages if isinstance(messages, str) else "\n".join(messages)))


def badges(overlay: Overlay, id: str, box: Box) -> str:
    """Tokens at the bottom left of an element, incidents at its top right, and a problem mark at its top left."""
    markup = ""
    if count := overlay.tokens.get(id):
        markup += _badge("tokens", id, f"{count:,}", tag("title", f"Tokens: {count:,}"), (box.x, box.bottom))
    if count := overlay.incidents.get(id):
        markup += _badge("incidents", id, f"{count:,}", tag("title", f"Incidents: {count:,}"), (box.right, box.y))
    if title := tooltip(overlay, id):
        markup += _badge("problems", id, "!", title, (box.x, box.y))
    return markup


def _badge(kind: str, id: str, caption: str, title: str, centre: Point) -> str:
    x, y = centre
    pill = rect(Box.centred(x, y, max(20, measure(caption, 12) + 12), 20), rx=10, stroke=PAPER, stroke_width=1.5)
    text = tag("text", caption, x=x, y=y + 4.2, fill=PAPER, font_size=12, font_weight="bold", text_anchor="middle")
    colour = PALETTE["active" if kind == "tokens" else "problem"].line
    return tag("g", title, pill, text, class_=f"bpmn-badge {kind}", data_for=id, fill=colour)
