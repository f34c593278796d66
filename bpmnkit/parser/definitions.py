"""Event definitions, and the messages, signals, errors and escalations that they refer to."""

from typing import Literal

from bpmnkit.expressions import constant
from bpmnkit.expressions.schedules import check_timer
from bpmnkit.model import Compensate, Conditional, Error, Escalation, Expression, Message, Signal, Timer
from bpmnkit.parser.conditions import condition
from bpmnkit.parser.mappings import business_key, transfers
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_TIMERS: dict[str, Literal["date", "duration", "cycle"]] = {
    "timeDate": "date",
    "timeCycle": "cycle",
    "timeDuration": "duration",
}
_CHANGES = ("create", "update", "delete")


def check_declarations(definitions: Node, reader: Reader) -> None:
    for node in definitions.all("escalation"):
        reader.required(node, "id")
    names = set()
    for node in definitions.all("signal"):
        reader.required(node, "id")
        name = reader.required(node, "name")
        if name and name in names:
            reader.unfinished(node, f"two signals are named '{name}'", "let their events refer to one signal")
        names.add(name)


def timer(node: Node, reader: Reader) -> Timer | None:
    values = [child for child in node.children if child.tag in _TIMERS and child.text]
    if len(values) != 1:
        cause = "the timer has more than one time" if values else "the timer has no time"
        reader.unfinished(node, cause, "give it one timeDate, timeDuration or timeCycle")
        return None
    kind, value = _TIMERS[values[0].tag], reader.expression(values[0], values[0].text)
    return Timer(kind=kind, value=value) if reader.accepts(values[0], value, lambda t: check_timer(kind, t)) else None


def caught_message(node: Node, reader: Reader) -> Message:
    return Message(name=_name(node, "message", reader))


def thrown_message(node: Node, reader: Reader) -> Message:
    """The implementation sends it, so the name is only a label."""
    declared = reader.declared["message"].get(node.reference("messageRef") or "")
    return Message(name=reader.attribute(declared, "name") if declared else None)


def signal(node: Node, reader: Reader) -> Signal:
    return Signal(
        name=_name(node, "signal", reader),
        asynchronous=reader.flag(node, "camunda:async") or reader.flag(node, "camunda:asyncBefore"),
        payload=transfers(node, "camunda:in", reader),
        business_key=business_key(node, reader),
    )


def _name(node: Node, tag: str, reader: Reader) -> Expression:
    declared = _referred(node, tag, reader)
    name = declared and reader.required(declared, "name")
    return reader.expression(declared, name) if declared and name else constant(node.id)


def _referred(node: Node, tag: str, reader: Reader) -> Node | None:
    reference, known = node.reference(f"{tag}Ref"), reader.declared[tag]
    if reference is None:
        reader.unfinished(node, f"the event names no {tag}", f"set {tag}Ref")
    elif reference not in known:
        fix = reader.suggest(reference, known) or f"declare the {tag}"
        reader.unfinished(node, f"no {tag} has the id '{reference}'", fix)
    return known.get(reference) if reference else None


def caught_error(node: Node, reader: Reader) -> Error:
    reference = node.reference("errorRef")
    declared = reader.declared["error"].get(reference) if reference else None
    return Error(
        # As in Camunda, a reference to no declared error is itself the code.
        code=declared.get("errorCode") if declared else reference,
        message=reader.attribute(declared, "camunda:errorMessage") if declared else None,
        code_variable=node.get("camunda:errorCodeVariable"),
        message_variable=node.get("camunda:errorMessageVariable"),
    )


def thrown_error(node: Node, reader: Reader) -> Error:
    error = caught_error(node, reader)
    if error.code is None:
        reader.unfinished(node, "the thrown error has no code", "refer to an error that has an errorCode")
    return Error(code=error.code or node.reference("errorRef") or node.id, message=error.message)


def caught_escalation(node: Node, reader: Reader) -> Escalation:
    declared = _referred(node, "escalation", reader) if node.get("escalationRef") else None
    code = declared.get("escalationCode") if declared else None
    return Escalation(code=code, code_variable=node.get("camunda:escalationCodeVariable"))


def thrown_escalation(node: Node, reader: Reader) -> Escalation:
    declared = _referred(node, "escalation", reader)
    return Escalation(code=(declared and reader.required(declared, "escalationCode")) or node.id)


def conditional(node: Node, reader: Reader) -> Conditional | None:
    when = condition(node.first("condition"), reader)
    if when is None:
        reader.unfinished(node, "the conditional event has no condition to evaluate", "write one as an expression")
        return None
    words = filter(None, map(str.strip, (node.get("camunda:variableEvents") or "").lower().split(",")))
    changes = frozenset(word for word in words if reader.one_of(node, "a variable event", word, _CHANGES))
    return Conditional(condition=when, variable=node.get("camunda:variableName"), changes=changes)


def compensation(node: Node, reader: Reader) -> Compensate:
    if not reader.flag(node, "waitForCompletion", True):
        reader.warn(node, "compensation is always waited for, as in Camunda", "remove waitForCompletion")
    return Compensate(activity=node.reference("activityRef"))
