"""Where input and output mappings may stand."""

from bpmnkit.model import Element, Kind, Process
from bpmnkit.parser.kinds import GATEWAYS
from bpmnkit.parser.report import Report

_UNMAPPED = GATEWAYS | {Kind.START_EVENT, Kind.BOUNDARY_EVENT, Kind.EVENT_SUBPROCESS}


def check(element: Element, process: Process, report: Report) -> None:
    if not element.inputs and not element.outputs:
        return
    if element.kind is Kind.PROCESS:
        report.warn(element, "mappings on a process have no effect", "move them to an activity")
    elif element.kind in _UNMAPPED:
        report.unfinished(element, f"this {element.kind} cannot have mappings", "move them to an activity")
    elif element.kind is Kind.END_EVENT and element.outputs:
        report.unfinished(element, "an end event cannot have output mappings", "move them to the activity before it")
