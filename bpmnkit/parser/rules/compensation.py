"""Compensation: its handlers, and what a throw may name."""

from bpmnkit.model import Compensate, Element, Kind, Process
from bpmnkit.parser.report import Report


def check(element: Element, process: Process, report: Report) -> None:
    if element.for_compensation:
        _check_handler(element, report)
    if element.boundary_events or element.event_subprocesses:
        _check_one_handler(element, process, report)
    if isinstance(element.event, Compensate):
        if element.event.activity:
            _check_reference(element, element.event.activity, process, report)
        if element.kind is Kind.BOUNDARY_EVENT and element.outgoing:
            report.unfinished(element, "a compensation boundary event cannot have a flow", "use an association")


def _check_handler(handler: Element, report: Report) -> None:
    if handler.incoming or handler.outgoing:
        cause = "a compensation handler cannot have sequence flows"
        report.unfinished(handler, cause, "connect it only by an association from a compensation boundary event")
    if handler.boundary_events:
        report.unfinished(handler, "a compensation handler cannot have boundary events", "put it in a subprocess")


def _check_one_handler(element: Element, process: Process, report: Report) -> None:
    elements = process.elements
    starts = [start for key in element.event_subprocesses for start in elements[key].start_events]
    events = [elements[key] for key in (*element.boundary_events, *starts) if elements[key].event == Compensate()]
    if element.kind is Kind.PROCESS:
        for event in events:
            report.unfinished(event, "a compensation event subprocess must stand in a subprocess, not in the process")
    for event in events[1:]:
        report.unfinished(event, f"'{element.id}' is already compensated through '{events[0].id}'", "remove one")


def _check_reference(event: Element, activity: str, process: Process, report: Report) -> None:
    scope = process.elements.get(event.parent or "", process.root)
    reachable = [scope.id, scope.parent] if scope.kind is Kind.EVENT_SUBPROCESS else [scope.id]
    target = process.elements.get(activity)
    if target is None or target.parent not in reachable:
        cause = f"activityRef '{activity}' is not an activity of the same process or subprocess"
        report.error(event, cause, None if target else report.suggest(activity, scope.children))
