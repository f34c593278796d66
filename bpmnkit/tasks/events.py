"""Task events. They enter the outbox with the change that they report, one message for each subscriber."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from bpmnkit.checks import check_key, listed
from bpmnkit.clock import to_datetime
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.ids import new_id
from bpmnkit.jobs import outbox
from bpmnkit.persistence import flags
from bpmnkit.persistence.listing import one_of
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.tasks import application
from bpmnkit.tasks.audit import Note
from bpmnkit.tasks.desk import Desk
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.records import Task, TaskEvent, task_record

_DEADLINES = ("overdue", "sla_warned", "sla_breached", "sla_escalated")
TYPES = tuple(
    f"task.{name}" for name in ("created", "assigned", "updated", "completed", "cancelled", *_DEADLINES, "snapshot")
)


def subscribe(
    store: Store, desk: Desk, name: str, function: Callable[[TaskEvent], object], types: Collection[str]
) -> None:
    check_key("a subscriber's name", name, optional=False)
    if _topic(name) in desk.subscribers:
        raise InvalidInput(f"there is a subscriber named {name!r} already; pass another name")
    if not callable(function):
        raise InvalidInput(f"the subscriber {name!r} must be a function")
    chosen = [types] if isinstance(types, str) else listed("types", types)
    for type in chosen:
        one_of("an event's type", type, TYPES)
    flags.ensure(store.db, application.RULES)
    outbox.add_relay(store, _topic(name), lambda message: function(TaskEvent.model_validate(message.payload)))
    desk.subscribers[_topic(name)] = frozenset(chosen or TYPES)


def _topic(subscriber: str) -> str:
    return f"tasks:{subscriber}"


def wanted(desk: Desk, type: str) -> bool:
    return any(type in types for types in desk.subscribers.values())


def without_data(task: Task) -> Task:
    return task.model_copy(update={"inputs": {}, "submitted": None})


def announce(work: Work, desk: Desk, draft: Draft) -> None:
    state = replace(draft.task, inputs={}, submitted=None)
    instance = work.instances.get(state.instance_id) or draft.snapshot or work.read_instance(state.instance_id)
    task = task_record(work.store, work.db, state, instance.business_key, instance.suspended)
    for note in draft.notes:
        details = {"action": note.action, "correlation_id": note.facts.correlation_id, **note.facts.details}
        details.pop("text", None)  # comments stay in the trail
        for type in _types(note):
            topics = [topic for topic, types in desk.subscribers.items() if type in types]
            _send(work, topics, type, task, actor=note.user, details=details)


def _types(note: Note) -> Iterator[str]:
    status, assigned = note.facts.after.get("status"), note.facts.after.get("assignee")
    if status in ("completed", "cancelled"):
        yield f"task.{status}"
        return
    if note.action == "create":
        yield "task.created"
    elif note.action in _DEADLINES:
        yield f"task.{note.action}"
    elif not assigned:
        yield "task.updated"
    if assigned:
        yield "task.assigned"


def republish(store: Store, desk: Desk, subscriber: str | None, tasks: list[Task]) -> None:
    if subscriber is None:
        topics = [topic for topic, types in desk.subscribers.items() if "task.snapshot" in types]
    elif (topics := [_topic(subscriber)])[0] not in desk.subscribers:
        raise NotFound(f"there is no subscriber {subscriber!r}")

    def send(work: Work) -> None:
        for task in tasks:
            _send(work, topics, "task.snapshot", without_data(task))

    store.run(send)


def _send(work: Work, topics: Iterable[str], type: str, task: Task, **more: Any) -> None:
    event = TaskEvent(id=new_id(), type=type, at=to_datetime(work.at), task_id=task.id, task=task, **more)
    for topic in topics:
        outbox.send(
            work, topic, event.model_dump(mode="json"),
            instance_id=task.instance_id, definition_id=task.definition_id, element_id=task.element_id,
        )  # fmt: skip
