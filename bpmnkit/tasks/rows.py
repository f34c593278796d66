"""A task's own row and its queue entries."""

import sqlalchemy as sa

from bpmnkit.persistence.database import Database
from bpmnkit.persistence.instance_rows import SNAPSHOT
from bpmnkit.persistence.sql import Delete, Insert, Query, Update, among, looked_up, param
from bpmnkit.persistence.tables.core import instances
from bpmnkit.persistence.tables.tasks import task_queues, tasks
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Snapshot
from bpmnkit.tasks import queues
from bpmnkit.tasks.access import missing
from bpmnkit.tasks.state import TaskState, audience, dump, load

_t = tasks.c
_READ = Query(
    sa.select(_t.state, *SNAPSHOT)
    .join_from(tasks, instances, looked_up(instances.c.id, _t.instance_id))
    .where(_t.id == param("id")),
    "id",
)
_READ_MANY = Query(sa.select(_t.state).where(among(_t.id, param("ids"))), "ids")

_COLUMNS = _t.keys()
_RARE, _USUAL = _COLUMNS[2:8], _COLUMNS[8:]
_UNCHANGED = _t.version == param("read", sa.Integer)
_ADD = Insert(tasks)
_SAVE = Update(tasks, "id", "read", *_USUAL, where=_UNCHANGED, guard=True)  # touches no index
_SAVE_ALL = Update(tasks, "id", "read", *_RARE, *_USUAL, where=_UNCHANGED, guard=True)
_ENTER = Insert(task_queues, ignore=True)
LEAVE = Delete(task_queues, "id")


def read(db: Database, id: str) -> tuple[TaskState, Snapshot]:
    """A task and its instance, as of one moment."""
    for row in db.rows(_READ, id):
        return load(row[0]), Snapshot(*row[1:])
    raise missing(id)


def read_many(db: Database, ids: list[str]) -> list[TaskState]:
    return [load(state) for (state,) in db.rows(_READ_MANY, dump(ids))]


def _rare(task: TaskState) -> tuple[object, ...]:
    return task.type, task.attributes, task.definition_id, task.element_id, task.sla and task.sla.status, task.ended_at


def columns(task: TaskState) -> tuple[object, ...]:
    return (
        task.id, task.instance_id, task.type, dump(task.attributes), task.definition_id, task.element_id,
        task.sla and task.sla.status, task.ended_at, task.status, task.assignee, task.priority, task.due_at,
        task.deadline, dump(audience(task)), task.version, dump(task),
    )  # fmt: skip


def save(work: Work, old: TaskState | None, task: TaskState, whole: bool = False) -> None:
    """Write what has changed or, as a repair, the `whole` of it."""
    row = columns(task)
    if old is None:
        work.add(_ADD, *row)
    elif not whole and _rare(old) == _rare(task):
        work.add(_SAVE, task.id, old.version, *row[8:])
    else:
        work.add(_SAVE_ALL, task.id, old.version, *row[2:])
    before, after = queues.entries(old), queues.entries(task)
    for entry in before - after:
        work.add(LEAVE, entry)
    for entry in after if whole else after - before:
        work.add(_ENTER, entry, task.id)
