"""The part of `engine.tasks` that changes nothing."""

import builtins
from typing import Any, Unpack

from bpmnkit.actor import Actor
from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution
from bpmnkit.tasks import audit, forms, rows, search
from bpmnkit.tasks.access import Access, Who, missing
from bpmnkit.tasks.desk import Desk
from bpmnkit.tasks.filters import Filters, Position, Search
from bpmnkit.tasks.records import AuditRecord, Comment, Form, Task, micros, task_record
from bpmnkit.tasks.requests import Request, checked_user
from bpmnkit.tasks.state import TaskState, load


class TaskReader:
    def __init__(self, store: Store, desk: Desk) -> None:
        self._store = store
        self._desk = desk

    def list(
        self,
        *,
        limit: int | None = None,
        after: str | Task | None = None,
        offset: int = 0,
        order: str = "oldest",
        **filters: Unpack[Filters],
    ) -> list[Task]:
        """Open tasks, unless `status` says otherwise, by "oldest", "newest", "priority", "due" or "urgency".

        `after` is the last task of the page before, or its id. The task itself keeps its place even if it has changed.
        """
        store, db = self._store, self._store.db
        position = None if after is None else self._position(after, order)
        found = Search(self._desk.policy, filters).rows(db, search.listing, order, limit, offset, position)
        return [task_record(store, db, load(state), key, suspended) for state, key, suspended in found]

    def _position(self, after: str | Task, order: str) -> Position:
        if isinstance(after, Task):
            return Position(after.id, after.priority, micros(after.due_at), micros(after.deadline))
        check_key("after", after)
        if order in ("oldest", "newest"):
            return Position(after)
        for task in rows.read_many(self._store.db, [after]):
            return Position(task.id, task.priority, task.due_at, task.deadline)
        raise InvalidInput(f"after must be the id of a task, not {after!r}")

    def count(self, **filters: Unpack[Filters]) -> int:
        return int(Search(self._desk.policy, filters).rows(self._store.db, search.counting)[0][0])

    def get(self, id: str, actor: Who = None) -> Task:
        return self._look(id, actor)[1].task

    def _look(self, id: str, who: Who) -> tuple[TaskState, Access]:
        store = self._store
        check_key("the task's id", id, optional=False)
        checked_user(who)
        task, instance = rows.read(store.db, id)
        record = task_record(store, store.db, task, instance.business_key, instance.suspended)
        access = self._desk.access(record, who, store.time())
        if not access.sees:
            Request(store, self._desk, "read", who).deny(task, missing(id))
            raise missing(id)
        return task, access

    def allowed_actions(self, task: str | Task, actor: Who = None) -> builtins.list[str]:
        """What the actor could do now. Given a task from `list`, this needs no query."""
        if isinstance(task, Task):
            checked_user(actor)
            return self._desk.access(task, actor, self._store.time()).actions()
        return self._look(task, actor)[1].actions()

    def variables(self, id: str, actor: Who = None) -> dict[str, Any]:
        """All that an open task can see. An `Actor` gets its inputs, and what the policy `shows` beyond them."""
        task, access = self._look(id, actor)
        record, policy = access.task, self._desk.policy

        def read(work: Work) -> dict[str, Any]:
            if (execution := _execution(work, task)) is None:
                return record.inputs
            values = {
                name: work.fresh(execution.instance, stored)
                for name, stored in execution.visible().items()
                if access.actor is None or policy.shows(access.actor, record, name)
            }
            return values | record.inputs if access.actor else values

        return self._store.read(read)

    def form(self, id: str, actor: Who = None) -> Form:
        """What the task asks for. Of its contract, the commands that the actor could give now."""
        task, access = self._look(id, actor)
        return self._store.read(lambda work: forms.of(work, task, access, _execution(work, task)))

    def audit(self, id: str, actor: Who = None) -> builtins.list[AuditRecord]:
        """The task's trail, oldest first. Only a supervisor sees what others were denied."""
        check_key("the task's id", id, optional=False)
        access = self._look(id, actor)[1] if isinstance(actor, Actor) else None
        trail = audit.read(self._store.db, id)
        if access and not access.supervises:
            return [record for record in trail if not record.denied or record.actor == access.user]
        if not trail:  # a trail may outlast its task, and a task its trail
            self._look(id, actor)
        return trail

    def comments(self, id: str, actor: Who = None) -> builtins.list[Comment]:
        return [
            Comment(id=r.id, task_id=id, at=r.at, author=r.actor, text=r.details.get("text") or "", evidence=r.evidence)
            for r in self.audit(id, actor)
            if r.action == "comment" and not r.denied
        ]


def _execution(work: Work, task: TaskState) -> Execution | None:
    found = None if task.ended_at is not None else work.find(work.instance(task.instance_id), task.segment, task.id)
    return found[0] if found else None
