"""Data that moves in and out of an element: input and output mappings, passed variables, fields and properties."""

import re

from msgspec.structs import replace

from bpmnkit.expressions import compile_juel, constant, list_of, map_of
from bpmnkit.model import Element, Expression, Parameter, Transfer
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_PATH = re.compile(r"[A-Za-z]\w*(\.[A-Za-z]\w*)*")
_VALUES = ("camunda:list", "camunda:map", "camunda:script")
REGISTER_LANGUAGE = "register a runner for the language, or use an expression"


def with_mappings(element: Element, node: Node, reader: Reader) -> Element:
    inputs, outputs = input_output(node.extensions, reader)
    mappings = _mappings(node, reader)
    results = _io_mapping(mappings, "output", reader)
    inputs += _io_mapping(mappings, "input", reader)
    return replace(element, inputs=inputs, outputs=outputs + results, outputs_only=bool(results))


def input_output(holder: Node, reader: Reader) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...]]:
    blocks = holder.all("camunda:inputOutput")
    return _parameters(blocks, "camunda:inputParameter", reader), _parameters(blocks, "camunda:outputParameter", reader)


def _parameters(blocks: list[Node], tag: str, reader: Reader) -> tuple[Parameter, ...]:
    nodes = [node for block in blocks for node in block.all(tag)]
    return tuple(
        Parameter(name=name, value=_content(node, reader)) for node in nodes if (name := reader.required(node, "name"))
    )


def _content(node: Node, reader: Reader) -> Expression:
    if len(node.children) > 1:
        reader.error(node, f"{node.tag} holds more than one value", "put them in a camunda:list")
    if node.children:
        return _value(node.children[0], reader)
    return reader.expression(node, node.text) if node.text else constant(None)


def _value(node: Node, reader: Reader) -> Expression:
    match node.tag:
        case "camunda:list":
            return list_of([_value(item, reader) for item in node.children])
        case "camunda:map":
            return map_of([_entry(entry, reader) for entry in node.children])
        case "camunda:script":
            return inline_script(node, reader)
        case "camunda:value" | "camunda:null":
            return _content(node, reader)
    reader.error(node, f"{node.tag} is not a value", reader.suggest(node.tag, _VALUES))
    return constant(None)


def _entry(node: Node, reader: Reader) -> tuple[Expression, Expression]:
    return reader.expression(node, reader.required(node, "key")), _content(node, reader)


def inline_script(node: Node, reader: Reader) -> Expression:
    """A `camunda:script`."""
    language = reader.required(node, "scriptFormat").lower() or "juel"
    return reader.script(node, language, node.text, node.get("resource"), REGISTER_LANGUAGE)


def _mappings(owner: Node, reader: Reader) -> list[Node]:
    """The entries of `ioMapping`, in any namespace, and also where `extensionElements` was left out."""
    blocks = [child for child in (*owner.children, *owner.extensions.children) if child.local_name == "ioMapping"]
    nodes = [node for block in blocks for node in block.children]
    return [node for node in nodes if reader.one_of(node, "an ioMapping's entry", node.local_name, ("input", "output"))]


def _io_mapping(mappings: list[Node], direction: str, reader: Reader) -> tuple[Parameter, ...]:
    nodes = [node for node in mappings if node.local_name == direction]
    return tuple(
        Parameter(name=name, value=_source(node, reader)) for node in nodes if (name := reader.required(node, "target"))
    )


def _source(node: Node, reader: Reader) -> Expression:
    if node.children:
        return _content(node, reader)
    if "source" not in node.attributes:
        reader.required(node, "source")
    source = node.get("source") or ""
    if not node.tag.startswith("zeebe:"):
        return reader.expression(node, source)
    path = source.removeprefix("=").strip()
    if _PATH.fullmatch(path):
        return reader.compiled(node, f"${{{path}}}", compile_juel)
    reader.unfinished(node, f"'{source}' is FEEL, the language of Camunda 8", "use camunda:inputOutput with ${...}")
    return constant(None)


def transfers(node: Node, tag: str, reader: Reader) -> tuple[Transfer, ...]:
    """The variables that `camunda:in` or `camunda:out` pass."""
    nodes = [child for child in node.extensions.all(tag) if not child.get("businessKey")]
    return tuple(transfer for child in nodes if (transfer := _transfer(child, reader)))


def _transfer(node: Node, reader: Reader) -> Transfer | None:
    local = reader.flag(node, "local")
    if node.get("variables") == "all":
        return Transfer(local=local)
    target, source = reader.required(node, "target"), node.get("source")
    value = _content(node, reader) if node.children else reader.attribute(node, "sourceExpression")
    if source is None and value is None:
        reader.unfinished(node, f"{node.tag} has no source", 'set source, sourceExpression or variables="all"')
        return None
    return Transfer(target=target, variable=source, value=None if source else value, local=local) if target else None


def business_key(node: Node, reader: Reader) -> Expression | None:
    keys = [key for child in node.extensions.all("camunda:in") if (key := reader.attribute(child, "businessKey"))]
    return keys[-1] if keys else None


def fields(holder: Node, reader: Reader) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(name=reader.required(node, "name"), value=_field_value(node, reader))
        for node in holder.all("camunda:field")
    )


def _field_value(node: Node, reader: Reader) -> Expression:
    texts = [node.attributes.get("stringValue"), node.text_of("camunda:string")]
    sources = [node.get("expression"), node.text_of("camunda:expression")]
    values = [constant(text) for text in texts if text is not None] + [
        reader.expression(node, text) for text in sources if text
    ]
    if len(values) != 1:
        cause = f"the field '{node.get('name')}' has {'more than one' if values else 'no'} value"
        reader.unfinished(node, cause, "give it one string or one expression")
    return values[0] if values else constant("")


def properties(holder: Node, key: str = "name") -> dict[str, str]:
    nodes = [node for block in holder.all("camunda:properties") for node in block.all("camunda:property")]
    return {name: node.attributes.get("value", "") for node in nodes if (name := node.get(key))}
