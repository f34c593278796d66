"""Where tokens and errors can go, judged from the graph alone."""

from collections.abc import Callable, Iterable, Iterator

from bpmnkit.model import Element, Error, Escalation, External, Kind, Link, Process


def find(process: Process, id: str | None) -> Element:
    return process.elements.get(id or "", process.root)


def onward(element: Element) -> list[str]:
    """Where its token goes next, within its scope."""
    if isinstance(link := element.event, Link) and link.target:
        return [link.target]
    return [flow.target for flow in element.outgoing]


def inward(element: Element) -> list[str]:
    """What can begin while it is active."""
    handler = [element.compensation_handler] if element.compensation_handler else []
    return [*element.start_events, *element.event_subprocesses, *element.boundary_events, *handler]


def after(process: Process, element: Element) -> list[str]:
    """Where its token goes next, out of as many subprocesses as end with it."""
    while not onward(element) and element.parent in process.elements:
        element = find(process, element.parent)
    return onward(element)


def spread(process: Process, starts: Iterable[str], following: Callable[[Element], Iterable[str]]) -> list[str]:
    """The starts and all that follows from them, nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for id in found:
        new = [next_id for next_id in dict.fromkeys(following(find(process, id))) if next_id not in seen]
        seen.update(new)
        found += new
    return found


def downstream(process: Process, element: Element) -> list[str]:
    """All that can run once this element has begun, itself included."""
    return spread(process, [element.id], lambda each: [*after(process, each), *inward(each)])


def catchers(process: Process, element: Element, kind: type[Error | Escalation]) -> Iterator[Element]:
    """The events that get to see an error or an escalation that is thrown at the element, nearest first."""
    inner = None
    while True:
        subprocesses = [process.elements[id] for id in element.event_subprocesses if id != inner]
        for id in (*(id for each in subprocesses for id in each.start_events), *element.boundary_events):
            if isinstance(process.elements[id].event, kind):
                yield process.elements[id]
        if element.kind is Kind.PROCESS:
            return
        inner, element = element.id, find(process, element.parent)


def code_of(element: Element) -> str | None:
    return element.event.code if isinstance(element.event, Error | Escalation) else None


def uncaught(process: Process) -> Iterator[tuple[Element, str]]:
    """Each error that the process throws and does not catch itself."""
    for element in process.elements.values():
        for code in _thrown(element):
            if not is_caught(process, element, code):
                yield element, code


def is_caught(process: Process, element: Element, code: str) -> bool:
    return any(code_of(catcher) in (None, code) for catcher in catchers(process, element, Error))


def _thrown(element: Element) -> list[str]:
    errors = (
        [rule.error for rule in element.implementation.errors] if isinstance(element.implementation, External) else []
    )
    if element.kind is Kind.END_EVENT and isinstance(element.event, Error):
        errors.append(element.event)
    return [error.code for error in errors if error.code]


def stops_short(process: Process, element: Element) -> bool:
    """Whether a token just vanishes here, although the scope's author draws end events."""
    if onward(element) or element.kind in (Kind.END_EVENT, Kind.EVENT_SUBPROCESS) or element.for_compensation:
        return False
    if element.kind is Kind.BOUNDARY_EVENT and find(process, element.attached_to).compensation_handler:
        return False
    return any(process.elements[id].kind is Kind.END_EVENT for id in find(process, element.parent).children)


def called_id(element: Element) -> str | None:
    """The process that a call activity names, unless that is computed."""
    name = element.call.process.constant if element.call else None
    return name if isinstance(name, str) else None
