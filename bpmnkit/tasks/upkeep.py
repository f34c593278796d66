"""What purging and `db verify` do to tasks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from bpmnkit import runtime
from bpmnkit.persistence import instance_rows
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.listing import present
from bpmnkit.persistence.sql import Delete, Query, among, param, probe, unindexed
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances, jobs
from bpmnkit.persistence.tables.tasks import task_audit, task_queues, task_receipts, tasks
from bpmnkit.persistence.wait_rows import DROP_JOB
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Instance, Wait
from bpmnkit.runtime.step import Opened, Stale
from bpmnkit.tasks import audit, keeper, lifecycle, queues, rows
from bpmnkit.tasks.desk import Desk, drafts_of
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.state import OPEN, TaskState, dump, load

_t, _q, _a = tasks.c, task_queues.c, task_audit.c
_OF_INSTANCES = Query(
    sa.select(_t.state).where(among(_t.instance_id, param("ids"))).limit(param("batch", sa.BigInteger)), "ids", "batch"
)
_ROWS = Query(sa.select(tasks).where(among(_t.instance_id, param("ids"))), "ids")
_ENTRIES = Query(sa.select(_q.id).where(among(_q.id, param("ids"))), "ids")
_JOBS = Query(sa.select(jobs.c.id).where(among(jobs.c.id, param("ids"))), "ids")
_JOBS_OF_TASK = Query(
    sa.select(jobs.c.id).where(jobs.c.instance_id == param("instance"), jobs.c.payload == param("id")), "instance", "id"
)
_DROP_TASK = Delete(tasks, "id")
_DROP_RECEIPTS = Delete(task_receipts, "task_id")
_DROP_TRAIL = Delete(task_audit, "task_id")
_BATCH = 1000

Waits = dict[str, tuple[Execution, Wait]]  # by the task's id
Found = dict[str, tuple[TaskState, tuple[object, ...]]]  # by the task's id, its state and its row


def purge(db: Database, instance_ids: Sequence[str], batch: int) -> int:
    """Delete up to `batch` tasks of these instances, and count them. Their audit trails stay."""
    found = [load(state) for (state,) in db.rows(_OF_INSTANCES, dump(instance_ids), batch)]
    if found:
        ids, entries = [(task.id,) for task in found], [(entry,) for task in found for entry in queues.entries(task)]
        db.write({_DROP_TASK: ids, _DROP_RECEIPTS: ids, rows.LEAVE: entries})
    return len(found)


def _is_open(task_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return probe(_t.id, _t.id == task_id, _t.ended_at.is_(None))


def purge_audit(db: Database, before: int, batch: int) -> int:
    """Delete each whole trail that was last added to before this time, unless its task is open. Counts the records."""
    expired = ((sa.func.max(_a.at) < before) & ~_is_open(_a.task_id)).label("expired")
    trails = sa.select(_a.task_id, sa.func.count().label("records"), expired).group_by(_a.task_id)
    count, after = 0, ""
    while page := db.select(trails.where(_a.task_id > after).order_by(_a.task_id).limit(batch)):
        if old := {trail.task_id: trail.records for trail in page if trail.expired}:
            db.write({_DROP_TRAIL: [(id,) for id in old]})
        count, after = count + sum(old.values()), page[-1][0]
    return count


def suspects(work: Work, active: list[Instance]) -> set[str]:
    """The ids of those in which `check` may find a fault. It takes no more queries than one `check`."""
    waits, found = _waits(work, active), _stored(work, active)
    faulty = dict(_faults(work, waits, found)).keys()
    waiting = {waits[id][0].instance.id for id in faulty & waits.keys()}
    return waiting | {found[id][0].instance_id for id in faulty & found.keys()}


def check(work: Work, instance: Instance, repair: bool) -> list[str]:
    """Where an instance's tasks disagree with its state. With `repair`, this step sets them right."""
    waits, found = _waits(work, [instance]), _stored(work, [instance])
    faults = dict(_faults(work, waits, found))
    if faults and _has_moved(work, instance, found):
        raise Stale
    for id in faults if repair else ():
        draft = _mended(work, found[id][0], waits.get(id)) if id in found else _restored(work, *waits[id])
        draft.record("repair", work.user, fault=faults[id])
    return [f"task {id} {fault}" for id, fault in faults.items()]


def _waits(work: Work, active: list[Instance]) -> Waits:
    for instance in active:
        work.load_all(instance)
    executions = (execution for instance in active for execution in instance.root.walk())
    return {wait.id: (execution, wait) for execution in executions for wait in execution.waits if wait.kind == "task"}


def _stored(work: Work, active: list[Instance]) -> Found:
    return {row[0]: (_state(row), tuple(row)) for row in work.db.rows(_ROWS, dump([each.id for each in active]))}


def _state(row: Sequence[Any]) -> TaskState:
    """At the row's own version, since that is what guards a repair."""
    return replace(load(row[-1]), version=row[-2])


def _faults(work: Work, waits: Waits, found: Found) -> Iterator[tuple[str, str]]:
    yield from ((id, "has no row") for id in waits if id not in found)
    states = [task for task, _ in found.values()]
    entries = present(work.db, _ENTRIES, [entry for task in states for entry in queues.entries(task)])
    job_ids = present(work.db, _JOBS, [id for task in states for id in keeper.job_ids(task)])
    for id, (task, row) in found.items():
        if task.status in OPEN and id not in waits:
            yield id, "is open, but its instance does not wait for it"
        elif task.status == "completed" and id in waits and not task.incident_id:
            yield id, "is completed, but its instance still waits for it"
        elif row[:-1] != rows.columns(task)[:-1]:
            yield id, "has columns that disagree with its state"
        elif not queues.entries(task) <= entries:
            yield id, "is missing from a work queue"
        elif id in waits and not job_ids.issuperset(keeper.job_ids(task)):
            yield id, "has lost the job for its deadline or its incident"


def _has_moved(work: Work, instance: Instance, found: Found) -> bool:
    version = work.db.rows(instance_rows.READ_VERSION, instance.root_id)
    return version != [(work.versions[instance.root_id],)] or _stored(work, [instance]) != found


def _desk(store: Store) -> Desk:
    found = store.keepers["task"]
    assert isinstance(found, keeper.TaskKeeper)
    return found.desk


def _mended(work: Work, task: TaskState, waiting: tuple[Execution, Wait] | None) -> Draft:
    draft = drafts_of(work)[task.id] = Draft(task)
    draft.whole = True
    if waiting is None and task.status in OPEN:
        lifecycle.end(task, "cancelled", "its instance does not wait for it", work.user, work.at)
    elif waiting and not present(work.db, _JOBS, keeper.job_ids(task)):
        task.timer = None  # storing it sets a new one
        if task.status not in OPEN:  # the incident's retry offers the work again
            keeper.raise_incident(work, task)
    return draft


def _restored(work: Work, execution: Execution, wait: Wait) -> Draft:
    """As the model describes it now, and then as its trail left it."""
    new = runtime.describe_task(work, execution, wait)
    work.store.keepers["task"].open(work, Opened(wait, execution.instance.definition, execution, new))
    draft = _desk(work.store).draft(work, wait.id)
    for (id,) in work.db.rows(_JOBS_OF_TASK, execution.instance.id, wait.id):
        work.add(DROP_JOB, id)
    if trail := audit.read(work.db, wait.id):
        draft.notes.clear()
        audit.replay(draft.task, trail)
    if draft.task.status not in OPEN:
        keeper.raise_incident(work, draft.task)
    return draft


def check_strays(store: Store, repair: bool) -> list[str]:
    """Rows that belong to nothing. `check` finds those of active instances."""
    db, owner = store.db, instances.c.id == _t.instance_id
    lost = db.select(sa.select(_t.id, _t.instance_id).where(~probe(instances.c.id, owner)))
    has_ended = probe(instances.c.id, owner, unindexed(instances.c.ended_at.is_not(None)))
    left = db.select(sa.select(_t.id).where(_t.ended_at.is_(None), has_ended))
    unqueued = db.select(sa.select(_q.id).where(~_is_open(_q.task_id)))
    receipts = task_receipts.c.task_id
    unasked = db.select(sa.select(receipts).distinct().where(~probe(_t.id, _t.id == receipts)))
    if repair:
        while purge(db, [row.instance_id for row in lost], _BATCH):
            pass
        for (id,) in left:
            store.run(partial(_end_stray, id))
        db.write({rows.LEAVE: [tuple(row) for row in unqueued], _DROP_RECEIPTS: [tuple(row) for row in unasked]})
    return [
        *(f"task {row.id} belongs to instance {row.instance_id}, which is gone" for row in lost),
        *(f"task {id} is open, but its instance has ended" for (id,) in left),
        *(f"the work queue entry {id} has no open task" for (id,) in unqueued),
        *(f"task {id} is gone, but its idempotency keys are not" for (id,) in unasked),
    ]


def _end_stray(id: str, work: Work) -> None:
    _mended(work, rows.read(work.db, id)[0], None).record("repair", fault="is open, but its instance has ended")
