"""User tasks: who may work on them, and the data that they show and accept."""

import re

from msgspec.structs import replace

from bpmnkit.expressions import ExpressionError, compile_juel, compile_template, constant
from bpmnkit.expressions.schedules import check_timer
from bpmnkit.model import Element, Expression, Parameter, UserTask
from bpmnkit.parser.listeners import task_listeners
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.task_data import with_declared_data

_PRINCIPAL = re.compile(r"(user|group)\s*\((.*)\)", re.DOTALL)


def with_user_task(element: Element, node: Node, reader: Reader) -> Element:
    users, groups = _candidates(node, reader)
    description = "\n\n".join(child.text for child in node.all("documentation") if child.text)
    task = UserTask(
        name=reader.attribute(node, "name"),
        description=reader.expression(node, description) if description else None,
        assignee=_assignee(node, reader),
        candidate_users=tuple(reader.expression(node, text) for text in users),
        candidate_groups=tuple(reader.expression(node, text) for text in groups),
        priority=reader.integer(node, "camunda:priority"),
        due=_moment(node, "camunda:dueDate", reader),
        follow_up=_moment(node, "camunda:followUpDate", reader),
        listeners=task_listeners(node, reader),
        attributes=tuple(
            Parameter(name=key, value=_attribute(text, reader)) for key, text in element.properties.items()
        ),
    )
    return replace(element, user_task=with_declared_data(task, node, reader))


def _moment(node: Node, name: str, reader: Reader) -> Expression | None:
    """A date, or a duration from the task's creation."""
    value = reader.attribute(node, name)
    return value if value and reader.accepts(node, value, lambda text: check_timer("date", text)) else None


def _attribute(text: str, reader: Reader) -> Expression:
    """Camunda does not read properties, so one that is no valid expression is plain text."""
    try:
        return compile_template(text) if reader.templates else compile_juel(text)
    except ExpressionError:
        return constant(text)


def _assignee(node: Node, reader: Reader) -> Expression | None:
    named = [text for text in (node.get("camunda:assignee"), *_resources(node, "humanPerformer", reader)) if text]
    if len(named) > 1:
        reader.unfinished(node, "the task has more than one assignee", "keep one, or make them candidates")
    return reader.expression(node, named[0]) if named else None


def _candidates(node: Node, reader: Reader) -> tuple[list[str], list[str]]:
    found: dict[str, list[str]] = {"user": [], "group": []}
    for entry in (entry for text in _resources(node, "potentialOwner", reader) for entry in _split(text)):
        principal = _PRINCIPAL.fullmatch(entry)
        found[principal[1] if principal else "group"].append(principal[2].strip() if principal else entry)
    users, groups = node.get("camunda:candidateUsers") or "", node.get("camunda:candidateGroups") or ""
    return found["user"] + _split(users), found["group"] + _split(groups)


def _resources(node: Node, role: str, reader: Reader) -> list[str]:
    """A role holds an expression, or refers to a resource, which stands for its name."""
    found: list[str] = []
    for holder in node.all(role):
        assignments = holder.all("resourceAssignmentExpression")
        texts = [child.text for assignment in assignments for child in assignment.children if child.text]
        reference = (holder.text_of("resourceRef") or "").rpartition(":")[2]
        resource = reader.declared["resource"].get(reference)
        found += texts or filter(None, [(resource and resource.get("name")) or reference])
    return found


def _split(text: str) -> list[str]:
    """Split at the commas that are outside expressions."""
    parts, start, depth = [], 0, 0
    for mark in re.finditer(r"[{},]", text):
        depth = max(0, depth + {"{": 1, "}": -1, ",": 0}[mark[0]])
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
