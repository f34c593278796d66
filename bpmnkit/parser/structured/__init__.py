"""Definitions written as JSON or YAML. They become the same tree as BPMN XML, and compile by the same rules."""

from bpmnkit.limits import Limits
from bpmnkit.parser.documents import read_document
from bpmnkit.parser.node import Node
from bpmnkit.parser.report import Report, refusal
from bpmnkit.parser.structured.translation import Translation
from bpmnkit.parser.structured.validation import validate


def read_definition(content: bytes, report: Report, limits: Limits) -> Node:
    document = read_document(content, report.file, limits)
    if not isinstance(document.data, dict):
        cause = "the file is empty" if document.data is None else "the file is not a process definition"
        raise refusal(report.file, cause, "give BPMN XML, or JSON or YAML with an id, elements and flows")
    validate(document, report)
    return Translation(document, report).definitions
