"""Where sequence flows may start and end."""

from bpmnkit.model import Element, Kind, Process
from bpmnkit.parser.report import Report

_NO_INCOMING = {Kind.BOUNDARY_EVENT: "a boundary event", Kind.EVENT_SUBPROCESS: "an event subprocess"}


def check(element: Element, process: Process, report: Report) -> None:
    if element.incoming and element.kind in _NO_INCOMING:
        report.error(element, f"{_NO_INCOMING[element.kind]} cannot have an incoming flow", "remove the flow")
    if element.outgoing and element.kind is Kind.EVENT_SUBPROCESS:
        report.error(element, "an event subprocess cannot have an outgoing flow", "remove the flow")
    if element.outgoing and element.kind is Kind.END_EVENT:
        report.warn(element, "a flow out of an end event is never taken", "remove the flow")
    if element.default_flow:
        _check_default(element, report)


def _check_default(element: Element, report: Report) -> None:
    flows = {flow.id: flow for flow in element.outgoing}
    default = flows.get(element.default_flow or "")
    if default is None:
        cause = f"the default flow '{element.default_flow}' does not leave this element"
        report.warn(element, cause, report.suggest(element.default_flow, flows))
    elif default.condition is not None and element.kind is Kind.EXCLUSIVE_GATEWAY and len(flows) > 1:
        report.unfinished(default, "a default flow cannot have a condition", "remove the condition")
