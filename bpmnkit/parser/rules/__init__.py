"""Rules that span several elements, checked on the finished graph. One module for each BPMN concept."""

from bpmnkit.model import Process
from bpmnkit.parser.report import Report
from bpmnkit.parser.rules import compensation, events, flows, gateways, mappings, subprocesses

_RULES = (flows.check, gateways.check, events.check, subprocesses.check, compensation.check, mappings.check)


def check_process(process: Process, report: Report) -> None:
    for element in (process.root, *process.elements.values()):
        for rule in _RULES:
            rule(element, process, report)
