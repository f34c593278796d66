"""Following one actor's tasks, for an event stream.

A feed compares the versions that it sees with those that it saw. It needs no log, so no commit that arrives out of
order can slip past it, and it shows nothing that `list` would not.
"""

from bpmnkit.actor import Actor
from bpmnkit.clock import to_datetime
from bpmnkit.ids import new_id
from bpmnkit.persistence.store import Store
from bpmnkit.tasks import search
from bpmnkit.tasks.desk import Desk
from bpmnkit.tasks.events import without_data
from bpmnkit.tasks.filters import Filters, Search
from bpmnkit.tasks.reading import TaskReader
from bpmnkit.tasks.records import Task, TaskEvent
from bpmnkit.tasks.state import OPEN


class Feed:
    """`snapshot` is what the actor saw as it began. `poll` returns what has changed since it was last called."""

    def __init__(self, tasks: TaskReader, store: Store, desk: Desk, actor: Actor | None, limit: int) -> None:
        self._tasks, self._store, self._desk, self._actor, self._limit = tasks, store, desk, actor, limit
        self._looked = to_datetime(store.time())
        self.snapshot = tasks.list(ids=list(self._versions()), visible_to=actor, order="priority")
        self._known = {task.id: without_data(task) for task in self.snapshot}

    def _versions(self) -> dict[str, int]:
        windows: list[tuple[Filters, str]] = [({"visible_to": self._actor}, "priority" if self._actor else "newest")]
        if self._actor:
            windows.append(({"visible_to": self._actor, "assignee": self._actor.id}, "due"))
        return {
            row[0]: row[1]
            for filters, order in windows
            for row in Search(self._desk.policy, filters).rows(self._store.db, search.versions, order, self._limit)
        }

    def poll(self) -> list[TaskEvent]:
        since, self._looked = self._looked, to_datetime(self._store.time())
        versions, known = self._versions(), self._known
        changed = [id for id in known | versions if id not in known or known[id].version != versions.get(id)]
        found = self._tasks.list(ids=changed, status="all", visible_to=self._actor) if changed else []
        current = {task.id: without_data(task) for task in found}
        events = [
            self._event(type, id, current.get(id))
            for id in changed
            if (type := _change(known.get(id), current.get(id)))
        ]
        self._known = {
            id: task
            for id in versions
            if (task := (current if id in changed else known).get(id)) and task.status in OPEN
        }
        late = (task for task in self._known.values() if task.due_at and since < task.due_at <= self._looked)
        return events + [self._event("task.overdue", task.id, task) for task in late]

    def _event(self, type: str, id: str, task: Task | None) -> TaskEvent:
        return TaskEvent(id=new_id(), type=type, at=self._looked, task_id=id, task=task)


def _change(old: Task | None, new: Task | None) -> str | None:
    if new is None or (old and new.version == old.version):  # out of sight, or pushed out by more urgent ones
        return "task.removed" if old else None
    if new.status not in OPEN:
        return f"task.{new.status}"
    return "task.assigned" if old is None or (new.assignee and new.assignee != old.assignee) else "task.updated"
