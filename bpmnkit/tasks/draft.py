"""A task while one step changes it. However many changes there are, its row is written once."""

from copy import copy
from datetime import datetime
from typing import Any

from bpmnkit.checks import check_count, check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.model import TaskData
from bpmnkit.runtime.state import Snapshot
from bpmnkit.tasks import audit
from bpmnkit.tasks.audit import Facts, Note
from bpmnkit.tasks.records import micros, moment
from bpmnkit.tasks.state import TaskState, attributes_of

TYPE_PROPERTY = "taskType"
_KINDS = {"name": str, "description": str, "form_key": str, "owner": str, "due_at": datetime, "follow_up_at": datetime}


class Draft:
    def __init__(self, task: TaskState, *, new: bool = False, snapshot: Snapshot | None = None) -> None:
        self.old = None if new else copy(task)
        self.task = task
        self.snapshot = snapshot  # of its instance, where that was read with it
        self.notes: list[Note] = []
        self.receipt: tuple[str, str] | None = None
        self.whole = False  # a repair writes what has not changed too
        self._noted = audit.NOTHING if new else audit.standing(task)

    def record(self, action: str, user: str | None = None, facts: Facts | None = None, **details: Any) -> None:
        """Put all changes since the last record down to this action."""
        facts, standing = facts or Facts(), audit.standing(self.task)
        facts.details.update(details)
        audit.compare(facts, self._noted, standing)
        self.notes.append(Note(action, user, facts))
        self._noted = standing

    def data(self) -> TaskData:
        """The task as its listeners see it."""
        task = self.task
        return TaskData(
            id=task.id, element_id=task.element_id, name=task.name, description=task.description,
            assignee=task.assignee, owner=task.owner, candidate_users=list(task.candidate_users),
            candidate_groups=list(task.candidate_groups), priority=task.priority, due_at=moment(task.due_at),
            follow_up_at=moment(task.follow_up_at), form_key=task.form_key, attributes=dict(task.attributes),
        )  # fmt: skip

    def take(self, data: TaskData) -> None:
        """Take over what the model and the listeners have set."""
        _check(data)
        task = self.task
        users, groups = _names(data.candidate_users), _names(data.candidate_groups)
        if (users or groups) and (users, groups) != (task.candidate_users, task.candidate_groups):
            task.restricted = True
        if (assignee := next(iter(_names([data.assignee])), None)) != task.assignee:
            task.assignee = task.nominee = assignee
            task.restricted = task.restricted or (assignee is not None and self.old is None)
            task.delegated = task.delegated and assignee is not None
            if assignee is None and task.status == "claimed":
                task.status, task.claimed_at = "pending", None
        task.candidate_users, task.candidate_groups = users, groups
        task.name, task.description, task.form_key = data.name, data.description, data.form_key
        task.owner, task.priority, task.attributes = data.owner, data.priority, attributes_of(data.attributes)
        task.due_at, task.follow_up_at = micros(data.due_at), micros(data.follow_up_at)
        task.type = task.attributes.get(TYPE_PROPERTY) or task.type or task.element_id

    def take_from_listeners(self, data: TaskData | None, user: str | None) -> None:
        if data is not None and data != self.data():
            self.take(data)
            self.record("listener", user)


def _check(data: TaskData) -> None:
    """A listener can assign anything, and a task that cannot be read back would break every list that it is in."""
    for name, kind in _KINDS.items():
        if (value := getattr(data, name)) is not None and not isinstance(value, kind):
            raise InvalidInput(f"a task's {name} must be a {kind.__name__}, not {type(value).__name__}")
    check_count("a task's priority", data.priority, minimum=-(2**31))


def _names(given: list[Any] | str) -> tuple[str, ...]:
    given = given.split(",") if isinstance(given, str) else given
    for name in given:
        check_key("a task's user or group", name)
    return tuple({name.strip(): None for name in given if name and name.strip()})
