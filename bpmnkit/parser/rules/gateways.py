"""What may follow a gateway."""

from bpmnkit.model import Element, Kind, Link, Process
from bpmnkit.parser.report import Report


def check(element: Element, process: Process, report: Report) -> None:
    if element.kind is Kind.EXCLUSIVE_GATEWAY:
        _check_exclusive(element, report)
    elif element.kind is Kind.EVENT_GATEWAY:
        _check_event_based(element, process, report)
    if element.kind in (Kind.PARALLEL_GATEWAY, Kind.EVENT_GATEWAY):
        for flow in element.outgoing:
            if flow.condition is not None:
                report.warn(flow, f"a condition has no effect after the {element.kind} '{element.id}'")


def _check_exclusive(gateway: Element, report: Report) -> None:
    if not gateway.outgoing:
        report.unfinished(gateway, "the exclusive gateway has no outgoing flow", "connect it")
    if len(gateway.outgoing) < 2:
        return
    bare = [flow for flow in gateway.outgoing if flow.condition is None and flow.id != gateway.default_flow]
    # Camunda accepts one flow without a condition in place of a default.
    tell = report.unfinished if gateway.default_flow or len(bare) > 1 else report.warn
    for flow in bare:
        cause = f"the flow leaves the exclusive gateway '{gateway.id}' without a condition"
        tell(flow, cause, "give it one, or make it the default flow")


def _check_event_based(gateway: Element, process: Process, report: Report) -> None:
    if gateway.async_after:
        report.unfinished(gateway, "an event-based gateway cannot be asyncAfter", "set it on the events that follow")
    for target in (process.elements[flow.target] for flow in gateway.outgoing):
        if target.kind is not Kind.CATCH_EVENT or isinstance(target.event, Link):
            cause = f"the event-based gateway leads to '{target.id}', which is not an event to wait for"
            report.error(gateway, cause, "lead it to message, timer, signal or conditional catch events")
        elif len(target.incoming) > 1:
            cause = f"the event follows the event-based gateway '{gateway.id}', so it can have no other incoming flow"
            report.unfinished(target, cause, "draw a second event for the other flow")
