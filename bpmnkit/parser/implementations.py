"""The code behind service, send, script and business rule tasks, thrown messages and listeners."""

from msgspec.structs import replace

from bpmnkit.expressions import handler_name
from bpmnkit.model import (
    MISSING,
    Connector,
    Element,
    ErrorRule,
    Evaluation,
    External,
    Handler,
    Implementation,
    Parameter,
)
from bpmnkit.parser.conditions import condition
from bpmnkit.parser.definitions import caught_error
from bpmnkit.parser.mappings import fields, input_output
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_CAMUNDA_TYPES = ("mail", "shell")
_DECISION_RESULTS = ("singleEntry", "singleResult", "collectEntries", "resultList")


def with_service(element: Element, node: Node, reader: Reader) -> Element:
    found = _implementation(node, reader) or _unimplemented(node, reader)
    if isinstance(found, Handler) and _result_variable(node) and not node.get("camunda:decisionRef"):
        cause = "resultVariable cannot be used with a class or a delegate expression"
        reader.unfinished(node, cause, "let the handler return its variables, or use camunda:expression")
    return replace(element, implementation=found, result_variable=_result_variable(node))


def with_thrown_message(element: Element, node: Node, reader: Reader) -> Element:
    """Without an implementation, throwing a message does nothing."""
    if definition := node.first("messageEventDefinition"):
        if misplaced := node.extensions.first("camunda:connector"):
            reader.warn(misplaced, "a connector on the event has no effect", "move it to the message definition")
        found = _implementation(definition, reader)
        return replace(element, implementation=found, result_variable=_result_variable(definition))
    return element


def with_script(element: Element, node: Node, reader: Reader) -> Element:
    language = (node.get("scriptFormat") or "juel").lower()
    source, resource = node.text_of("script"), node.get("camunda:resource")
    if source is None and resource is None:
        reader.unfinished(node, "the script task has no script", "write one, or make it a service task")
        return replace(element, implementation=Handler())
    script = reader.script(node, language, source or "", resource, f"register a handler named '{element.id}'")
    evaluation = Evaluation(expression=script, language=language)
    return replace(element, implementation=evaluation, result_variable=_result_variable(node))


def _result_variable(node: Node) -> str | None:
    return node.get("camunda:resultVariable") or node.get("camunda:resultVariableName")


def _implementation(node: Node, reader: Reader) -> Implementation | None:
    if kind := node.get("camunda:type"):
        return _typed(kind, node, reader)
    if connector := node.extensions.first("camunda:connector"):
        return _connector(connector, reader)
    return action(node, "camunda:", fields(node.extensions, reader), reader)


def action(node: Node, prefix: str, injected: tuple[Parameter, ...], reader: Reader) -> Handler | Evaluation | None:
    found = handler(node, f"{prefix}class", f"{prefix}delegateExpression", reader)
    if found is not None:
        return replace(found, fields=injected)
    if node.get(f"{prefix}expression") is None:
        return None
    return Evaluation(expression=reader.expression(node, node.attributes[f"{prefix}expression"]))  # spaces are text


def handler(node: Node, class_attribute: str, delegate_attribute: str, reader: Reader) -> Handler | None:
    if name := node.get(class_attribute):
        return Handler(names=(name,))
    delegate = node.get(delegate_attribute)
    if delegate is None:
        return None
    name = handler_name(delegate)
    return Handler(names=(name,)) if name else _named(node, delegate, reader)


def _named(node: Node, text: str, reader: Reader) -> Handler:
    name = reader.expression(node, text)
    return Handler(selector=name) if name.constant is MISSING else Handler(names=(text,))


def _unimplemented(node: Node, reader: Reader) -> Handler:
    injected = fields(node.extensions, reader)
    if decision := node.get("camunda:decisionRef"):
        fix = f"register a handler named '{decision}' or '{node.id}'"
        reader.warn(node, f"the decision '{decision}' is DMN, which bpmnkit does not evaluate", fix)
        reader.one_of(
            node, "mapDecisionResult", node.get("camunda:mapDecisionResult") or "resultList", _DECISION_RESULTS
        )
        return replace(_named(node, decision, reader), fields=injected)
    if reader.draft:
        reader.warn(node, "the task has no implementation", f"register a handler named '{node.id}'")
    return Handler(fields=injected)


def _typed(kind: str, node: Node, reader: Reader) -> Implementation:
    if kind.lower() in _CAMUNDA_TYPES:
        reader.warn(node, f"Camunda's {kind} task is not built in", f"register a handler named '{kind}' or '{node.id}'")
        return Handler(names=(kind,), fields=fields(node.extensions, reader))
    if not reader.one_of(node, "camunda:type", kind.lower(), ("external",)):
        return Handler()
    if not (topic := reader.required(node, "camunda:topic")):
        return Handler()
    rules = (_error_rule(rule, reader) for rule in node.extensions.all("camunda:errorEventDefinition"))
    priority = reader.integer(node, "camunda:taskPriority")
    return External(topic=reader.expression(node, topic), priority=priority, errors=tuple(filter(None, rules)))


def _error_rule(node: Node, reader: Reader) -> ErrorRule | None:
    if node.get("errorRef") is None:
        reader.warn(node, "camunda:errorEventDefinition names no error, so it throws none", "set errorRef")
        return None
    when = condition(Node("condition", text=reader.required(node, "expression"), line=node.line, id=node.id), reader)
    return None if when is None else ErrorRule(condition=when, error=caught_error(node, reader))


def _connector(node: Node, reader: Reader) -> Connector | Handler:
    name = node.text_of("camunda:connectorId")
    if name is None:
        reader.unfinished(node, "the connector has no connectorId", "name the handler that serves it")
        return Handler()
    inputs, outputs = input_output(node, reader)
    return Connector(name=name, inputs=inputs, outputs=outputs)
