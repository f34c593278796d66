"""Call activities."""

from typing import Any

from msgspec.structs import replace

from bpmnkit.model import Call, Element, Kind
from bpmnkit.parser.implementations import handler
from bpmnkit.parser.mappings import business_key, transfers
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_VERSIONS = {"version": "camunda:calledElementVersion", "versionTag": "camunda:calledElementVersionTag"}
_BINDINGS = ("latest", "deployment", *_VERSIONS)


def with_call(element: Element, node: Node, reader: Reader) -> Element:
    if case := node.get("camunda:caseRef"):
        reader.error(node, f"calls to CMMN cases, such as '{case}', are not supported", "model the case as a process")
        return element
    if called := reader.required(node, "calledElement"):
        return replace(element, call=_call(called, node, reader))
    return replace(element, kind=Kind.TASK)


def _call(called: str, node: Node, reader: Reader) -> Call:
    binding: Any = node.get("camunda:calledElementBinding") or "latest"
    version = reader.required(node, _VERSIONS[binding]) if binding in _VERSIONS else None
    usable = reader.one_of(node, "calledElementBinding", binding, _BINDINGS) and version != ""
    return Call(
        process=reader.expression(node, called),
        binding=binding if usable else "latest",
        version=reader.expression(node, version) if version else None,
        business_key=business_key(node, reader),
        inputs=transfers(node, "camunda:in", reader),
        outputs=transfers(node, "camunda:out", reader),
        mapper=handler(node, "camunda:variableMappingClass", "camunda:variableMappingDelegateExpression", reader),
    )
