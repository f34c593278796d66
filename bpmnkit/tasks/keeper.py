"""Keeps a task's rows in step with its wait, in the same commit."""

from bpmnkit.ids import new_id
from bpmnkit.jobs import suspension
from bpmnkit.model import TaskData
from bpmnkit.persistence.instance_rows import save_blob
from bpmnkit.persistence.wait_rows import DROP_JOB, JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Wait
from bpmnkit.runtime.step import Closed, Opened, Stale
from bpmnkit.tasks import audit, events, lifecycle, obligations, receipts, rows
from bpmnkit.tasks.desk import Desk, drafts_of
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.state import OPEN, SlaState, TaskState

DEADLINE = "task-deadline"
CANCELLED = "task-cancelled"


class TaskKeeper:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk

    def open(self, work: Work, opened: Opened) -> None:
        wait, definition, execution, new = opened
        assert execution and new
        instance, desk = execution.instance, self.desk
        task = TaskState(
            wait.id, instance.id, instance.root_id, execution.segment, definition.id, wait.element, work.at,
            new.restricted, new.inputs,
        )  # fmt: skip
        draft = drafts_of(work)[task.id] = Draft(task, new=True)
        draft.take(work.tasks.pop(task.id, new.data))
        task.by_command = task.type in desk.contracts
        if desk.terms and (terms := desk.terms_for(task)):
            task.sla = obligations.planned(SlaState(terms), work.at)
        for value in new.inputs.values():
            save_blob(work, task.root_id, value)
        draft.record("create", work.user, instance_id=instance.id, business_key=instance.business_key)

    def close(self, work: Work, closed: Closed) -> None:
        draft = self._closing(work, closed.wait.id)
        if draft is None:
            return
        task = draft.task
        if task.status in OPEN:
            obligations.catch_up(draft, work.at)
            draft.take_from_listeners(work.tasks.pop(task.id, None), work.user)
            status, action = ("completed", "complete") if closed.cause is None else ("cancelled", "cancel")
            lifecycle.end(task, status, closed.cause, work.user, work.at)  # type: ignore[arg-type]
            draft.record(action, work.user, audit.Facts(reason=closed.cause))
        elif task.incident_id:
            _drop_job(work, task.incident_id)

    def _closing(self, work: Work, id: str) -> Draft | None:
        """All the tasks that this step closes are read at once. A row that is lost must not block its instance."""
        drafts = drafts_of(work)
        if id not in drafts:
            ids = [id for id, closed in work.closed.items() if closed.wait.kind == "task" and id not in drafts]
            drafts.update({task.id: Draft(task) for task in rows.read_many(work.db, ids)})
        return drafts.get(id)

    def move(self, work: Work, execution: Execution, wait: Wait) -> None:
        draft = self.desk.draft(work, wait.id)
        task = draft.task
        task.definition_id, task.element_id = execution.instance.definition.id, wait.element
        task.segment = execution.segment
        draft.record("migrate", work.user)
        for id in job_ids(task):
            work.store.keepers["timer"].move(work, execution, Wait(id, DEADLINE, wait.element))

    def read(self, work: Work, id: str) -> TaskData:
        draft = self.desk.draft(work, id)
        if draft.old and draft.old.status == "completed" and not draft.old.incident_id:
            raise Stale  # the row is newer than the instance that still waits for it
        return draft.data()

    def seal(self, work: Work) -> None:
        drafts, work.drafts = work.drafts, None
        for draft in drafts.values() if drafts else ():
            draft.take_from_listeners(work.tasks.get(draft.task.id), work.user)
            if draft.notes:
                self._store(work, draft)

    def _store(self, work: Work, draft: Draft) -> None:
        old, task = draft.old, draft.task
        task.version += 1
        if task.due_at != (old.due_at if old else None):
            task.overdue_event_at = task.due_at if events.wanted(self.desk, "task.overdue") else None
        if task.sla or task.timer or task.overdue_event_at is not None:
            _set_timer(work, task)
        rows.save(work, old, task, draft.whole)
        for note in draft.notes:
            work.add(audit.ADD, *audit.row(task, work.at, note))
        if draft.receipt:
            receipts.save(work, draft.receipt, task)
        if self.desk.subscribers:
            events.announce(work, self.desk, draft)


def _set_timer(work: Work, task: TaskState) -> None:
    deadline = obligations.next_deadline(task)
    if task.timer and (not deadline or deadline[0] != task.timer[1] or task.timer[0] == work.job_id):
        _drop_job(work, task.timer[0])
        task.timer = None
    if deadline and not task.timer:
        job = _job_for(work, task, DEADLINE, deadline[0])
        work.jobs.append(job)
        task.timer = job.id, job.due_at


def job_ids(task: TaskState) -> list[str]:
    return [id for id in (task.timer and task.timer[0], task.incident_id) if id]


def raise_incident(work: Work, task: TaskState) -> None:
    """For a cancelled task that its instance still waits for."""
    incident = _job_for(work, task, CANCELLED, work.at)
    incident.status, incident.retries, incident.error_type = "failed", 0, "TaskCancelled"
    incident.error = f"task {task.id} was cancelled; retry to offer it again"
    work.jobs.append(incident)
    task.incident_id = incident.id


def _job_for(work: Work, task: TaskState, kind: str, due_at: int) -> JobRow:
    return JobRow(
        new_id(), kind, "", task.instance_id, task.segment, task.definition_id, task.element_id, 0, due_at, False, 3,
        work.at, "ready" if due_at <= work.at else "scheduled", task.id,
    )  # fmt: skip


def _drop_job(work: Work, id: str) -> None:
    if id != work.job_id:
        work.add(DROP_JOB, id)


def parked(work: Work, draft: Draft, job: JobRow) -> bool:
    """Hold a task's job back while its instance is suspended."""
    if draft.snapshot and draft.snapshot.suspended:
        work.adopt(draft.snapshot)  # so that this loses to a resume
        suspension.park(work, job)
        return True
    return False
