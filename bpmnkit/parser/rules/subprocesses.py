"""Subprocesses and transactions."""

from bpmnkit.model import Cancel, Element, Kind, Process
from bpmnkit.parser.report import Report


def check(element: Element, process: Process, report: Report) -> None:
    if element.kind is not Kind.PROCESS:
        for key in element.start_events[1:]:
            cause = f"a subprocess can have only one start event, and '{element.start_events[0]}' is one already"
            report.unfinished(process.elements[key], cause, "remove one")
    if isinstance(element.event, Cancel):
        _check_cancel(element, process, report)


def _check_cancel(event: Element, process: Process, report: Report) -> None:
    subject = process.elements.get(event.attached_to or event.parent or "", process.root)
    if subject.kind is not Kind.TRANSACTION:
        place = "be attached to" if event.attached_to else "stand directly in"
        report.error(event, f"this cancel event must {place} a transaction", "use an error event")
