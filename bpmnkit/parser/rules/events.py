"""Where events may stand, and which of them cannot wait side by side."""

from collections.abc import Iterable

from bpmnkit.model import MISSING, Cancel, Conditional, Element, Error, Escalation, Kind, Message, Process, Signal
from bpmnkit.parser.report import Report

_ESCALATING = (Kind.SUBPROCESS, Kind.EVENT_SUBPROCESS, Kind.TRANSACTION, Kind.CALL_ACTIVITY, Kind.USER_TASK)


def check(element: Element, process: Process, report: Report) -> None:
    if element.kind is Kind.PROCESS:
        _check_process_starts([process.elements[key] for key in element.start_events], report)
    if element.kind is Kind.EVENT_GATEWAY:
        _check_distinct((process.elements[flow.target] for flow in element.outgoing), report)
    if element.boundary_events or element.event_subprocesses:
        _check_handlers(element, process, report)
    if isinstance(element.event, Error) and element.kind is Kind.START_EVENT and not element.interrupting:
        report.unfinished(element, "an error start event must interrupt", 'remove isInterrupting="false"')
    host = process.elements.get(element.attached_to or "")
    if isinstance(element.event, Escalation) and host and host.kind not in _ESCALATING:
        cause = f"a {host.kind} cannot escalate"
        report.unfinished(element, cause, "attach the event to a subprocess, a call activity or a user task")


def check_message_starts(processes: Iterable[Process], report: Report) -> None:
    """A message has one receiver, so it can start only one of a file's processes."""
    starts = (process.elements[key] for process in processes for key in process.root.start_events)
    _check_distinct((start for start in starts if isinstance(start.event, Message)), report)


def _check_process_starts(starts: list[Element], report: Report) -> None:
    _check_distinct(starts, report)
    conditions: dict[str, str] = {}
    for start in starts:
        match start.event:
            case Message(name=name) if name and name.constant is MISSING:
                report.unfinished(start, f"the message '{name.text}' starts a process, so it cannot be an expression")
            case Conditional(condition=when) if conditions.setdefault(when.text, start.id) != start.id:
                report.unfinished(start, f"'{conditions[when.text]}' starts on the same condition", "remove one")


def _check_handlers(element: Element, process: Process, report: Report) -> None:
    elements = process.elements
    boundary = [elements[key] for key in element.boundary_events]
    inner = [elements[start] for key in element.event_subprocesses for start in elements[key].start_events]
    own = [element] if element.kind is Kind.RECEIVE_TASK else []
    # The boundary events of a multi-instance belong to its body, which is a scope of its own.
    for together in (boundary, own + inner) if element.loop else (own + inner + boundary,):
        _check_distinct(together, report)
    _check_escalations(boundary, report)
    _check_escalations(inner, report)
    for extra in [event for event in boundary if isinstance(event.event, Cancel)][1:]:
        report.unfinished(extra, f"'{element.id}' has more than one cancel boundary event", "remove one")


def _check_distinct(events: Iterable[Element], report: Report) -> None:
    first: dict[tuple[str, str], Element] = {}
    for element in events:
        if isinstance(element.event, Message | Signal) and element.event.name is not None:
            kind, name = type(element.event).__name__.lower(), element.event.name.text
            if (other := first.setdefault((kind, name), element)) is not element:
                cause = f"'{other.id}' waits for the {kind} '{name}' at the same time"
                report.unfinished(element, cause, f"give one of them another {kind}")


def _check_escalations(events: list[Element], report: Report) -> None:
    seen: dict[str | None, str] = {}
    for element in events:
        if isinstance(element.event, Escalation):
            code = element.event.code
            other = next(iter(seen.values()), None) if code is None else seen.get(code) or seen.get(None)
            if other is not None:
                report.unfinished(element, f"'{other}' catches the same escalation", "give each its own escalationCode")
            seen[code] = element.id
