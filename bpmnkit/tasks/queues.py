"""The work queues that an open task stands in, as ranges of one index.

A queue is kept in the order that it is mostly read in, so that a page costs the same however long the queue is.
Queues only find tasks; the conditions on a task's own row decide.
"""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from bpmnkit.tasks.state import OPEN, TaskState, audience

NEVER = 2**63 - 1  # where a task without a due date sorts


class Queue(NamedTuple):
    prefix: str
    order: str


def _queue(name: str, order: str) -> Queue:
    return Queue(blake2b(name.encode(), digest_size=6).hexdigest(), order)


@lru_cache(maxsize=4096)
def of_role(role: str, status: str) -> Queue:
    return _queue(role, "due") if role.startswith("assignee:") else _queue(f"{status} {role}", "priority")


def of_roles(roles: Iterable[str], statuses: Iterable[str]) -> list[Queue]:
    return list({of_role(role, status): None for status in statuses for role in roles})


def of_breaches(attribute: str, value: str) -> Queue:
    return _queue(f"breached {attribute}={value}", "oldest")


def entry(queue: Queue, id: str, priority: int, due_at: int | None) -> str:
    match queue.order:
        case "priority":
            return f"{queue.prefix}{(NEVER - priority).to_bytes(8).hex()}{id}"
        case "due":
            return f"{queue.prefix}{((NEVER if due_at is None else due_at) + 2**63).to_bytes(8).hex()}{id}"
    return queue.prefix + id


def entries(task: TaskState | None) -> set[str]:
    if task is None or task.status not in OPEN:
        return set()
    id, priority, due_at = task.id, task.priority, task.due_at
    found = {entry(of_role(role, task.status), id, priority, due_at) for role in audience(task)}
    if task.sla and task.sla.status == "breached":
        found |= {entry(of_breaches(name, value), id, priority, due_at) for name, value in task.attributes.items()}
    return found
