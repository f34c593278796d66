"""Execution listeners and task listeners."""

from bpmnkit.model import Evaluation, Handler, Listener, Timer
from bpmnkit.parser.definitions import timer
from bpmnkit.parser.implementations import action
from bpmnkit.parser.mappings import fields, inline_script
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_EXECUTION_EVENTS = ("start", "end")
_TASK_EVENTS = ("create", "assignment", "update", "complete", "delete", "timeout")


def execution_listeners(owner: Node, reader: Reader) -> tuple[Listener, ...]:
    listeners = []
    for node in owner.extensions.all("camunda:executionListener"):
        # A flow has only one event, so Camunda does not look at the attribute there.
        event = "take" if owner.tag == "sequenceFlow" else node.get("event")
        known = owner.tag == "sequenceFlow" or reader.one_of(node, "the listener's event", event, _EXECUTION_EVENTS)
        if (code := _action(node, reader)) and known:
            listeners.append(Listener(event=event, action=code))
    return tuple(listeners)


def task_listeners(owner: Node, reader: Reader) -> tuple[Listener, ...]:
    listeners, timeouts = [], set[str | None]()
    for node in owner.extensions.all("camunda:taskListener"):
        event = node.get("event")
        known = reader.one_of(node, "the task listener's event", event, _TASK_EVENTS)
        timeout = _timeout(node, reader) if event == "timeout" else None
        if timeout and node.get("id") in timeouts:
            reader.error(node, f"two timeout listeners have the id '{node.get('id')}'", "rename one of them")
        timeouts.add(node.get("id") if timeout else None)
        if (code := _action(node, reader)) and known and (timeout or event != "timeout"):
            listeners.append(Listener(event=event, action=code, id=node.get("id"), timer=timeout))
    return tuple(listeners)


def _timeout(node: Node, reader: Reader) -> Timer | None:
    definition = node.first("timerEventDefinition")
    if definition is None:
        reader.unfinished(node, "the timeout listener has no timer", "add a timerEventDefinition")
    return timer(definition, reader) if reader.required(node, "id") and definition else None


def _action(node: Node, reader: Reader) -> Handler | Evaluation | None:
    if code := action(node, "", fields(node, reader), reader):
        return code
    if script := node.first("camunda:script"):
        return Evaluation(expression=inline_script(script, reader), language=(script.get("scriptFormat") or "").lower())
    reader.unfinished(node, "the listener has nothing to run", "set class, delegateExpression, expression or a script")
    return None
