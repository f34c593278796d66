"""The job that serves a task's deadlines. It takes one at a time, so that a failing escalation hides no breach."""

from msgspec.structs import replace

from bpmnkit import runtime
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution
from bpmnkit.tasks import keeper, lifecycle, obligations
from bpmnkit.tasks.desk import Desk, tell_listeners, waiting
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.state import SlaState


def run(desk: Desk, work: Work, job: JobRow) -> None:
    draft = desk.draft(work, job.payload or "")
    task, deadline = draft.task, obligations.next_deadline(draft.task)
    if not deadline or not task.timer or task.timer[0] != job.id or keeper.parked(work, draft, job):
        return
    if deadline[1] == "overdue" or task.sla is None:
        task.overdue_event_at = None
        draft.record("overdue")
    elif deadline[1] == "warning":
        task.sla = replace(task.sla, warned_at=work.at)
        draft.record("sla_warned")
    elif deadline[1] == "breach":
        obligations.catch_up(draft, deadline[0])
    else:
        _escalate(work, draft, task.sla)


def _escalate(work: Work, draft: Draft, sla: SlaState) -> None:
    task, level = draft.task, sla.terms.levels[sla.level]
    task.sla = replace(sla, level=sla.level + 1)
    if level.priority is not None:
        task.priority = max(task.priority, level.priority)
    if level.add_group and level.add_group not in task.candidate_groups:
        task.candidate_groups += (level.add_group,)
    if level.reassign:
        lifecycle.reassign(task, level.reassign, work.at)
    draft.record("sla_escalated", level=task.sla.level, notify=list(level.notify))
    details = draft.notes[-1].facts.details
    tell_listeners(work, draft)
    if level.message and task.id not in work.closed:
        details.update(message=level.message, delivered=_send(work, waiting(work, draft)[0], level.message))


def _send(work: Work, execution: Execution, message: str) -> bool:
    """To the receiver nearest to the task: its own boundary event before any other in the instance."""
    scopes = [execution]
    while scopes[-1].parent:
        scopes.append(scopes[-1].parent)
    for receiver in (*scopes, *scopes[-1].walk()):
        for wait in receiver.waits:
            if wait.kind == "message" and wait.name == message:
                runtime.resume(work, receiver, wait, None)
                return True
    return False
