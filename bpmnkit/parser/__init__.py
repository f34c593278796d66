"""Compiles BPMN XML, and definitions written as JSON or YAML, into the executable graph."""

from bpmnkit.limits import Limits
from bpmnkit.model import Model
from bpmnkit.parser.node import Node, from_xml
from bpmnkit.parser.processes import compile_model
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.report import Report
from bpmnkit.parser.sources import read_sources
from bpmnkit.parser.xml import is_xml, read_bpmn

__all__ = ["is_xml", "parse", "read_bpmn", "read_sources"]


def parse(content: bytes, name: str = "<bytes>", limits: Limits = Limits(), *, draft: bool = False) -> Model:
    """The executable processes of one file. Raises one `ModelError` with every problem.

    With `draft`, all processes are compiled, and what is merely unfinished becomes a warning and a stand-in.
    """
    reader = Reader(name, draft)
    if is_xml(content):
        definitions = from_xml(read_bpmn(content, name, limits))
        reader.templates = any(node.tag == "stateway:ioMapping" for node in definitions.walk())
    else:
        definitions = _read_structured(content, reader, limits)
        reader.templates = True
    return compile_model(definitions, reader)


def _read_structured(content: bytes, report: Report, limits: Limits) -> Node:
    from bpmnkit.parser.structured import read_definition  # pydantic and PyYAML are slow to import

    return read_definition(content, report, limits)
