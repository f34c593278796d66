"""Link events: a sequence flow that is not drawn."""

from bpmnkit.model import Element, Flow, Link


def outgoing(element: Element) -> tuple[Flow, ...]:
    """An element's flows, counting the jump from a link's throw event to its catch event."""
    if isinstance(link := element.event, Link) and link.target:
        return (Flow(id=f"{element.id}:{link.target}", source=element.id, target=link.target),)
    return element.outgoing
