"""Asynchronous continuations: where jobs are made, and their retry cycles and priorities."""

from typing import TypeVar

from msgspec.structs import replace

from bpmnkit.expressions.schedules import parse_retry_cycle
from bpmnkit.model import Element, Expression, MultiInstance
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_Subject = TypeVar("_Subject", Element, MultiInstance)


def with_jobs(subject: _Subject, node: Node, reader: Reader) -> _Subject:
    return replace(
        subject,
        async_before=reader.flag(node, "camunda:asyncBefore") or reader.flag(node, "camunda:async"),
        async_after=reader.flag(node, "camunda:asyncAfter"),
        exclusive=reader.flag(node, "camunda:exclusive", True),
        retry_cycle=_retry_cycle(node, reader),
        priority=reader.integer(node, "camunda:jobPriority") or subject.priority,
    )


def _retry_cycle(owner: Node, reader: Reader) -> Expression | None:
    node = owner.extensions.first("camunda:failedJobRetryTimeCycle")
    if node is None or not node.text:
        return None
    cycle = reader.expression(node, node.text)
    return cycle if reader.accepts(node, cycle, parse_retry_cycle) else None
