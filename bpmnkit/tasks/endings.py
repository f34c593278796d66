"""The actions that reach the process: completing a task, throwing from it, and cancelling it."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from bpmnkit import runtime
from bpmnkit.awaiting import resolve
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.instance_rows import save_blob
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Wait
from bpmnkit.runtime.step import NewTask
from bpmnkit.tasks import keeper, lifecycle, submissions
from bpmnkit.tasks.desk import Desk, element_of, waiting
from bpmnkit.tasks.requests import Request
from bpmnkit.tasks.submissions import Variables


def complete(request: Request, variables: Variables, command: str | None = None) -> None:
    work, task = request.work, request.draft.task
    task.submitted = submissions.packed(variables, work.settings.limits)
    submissions.check_schema(element_of(work, task), task.submitted)
    save_blob(work, task.root_id, task.submitted)
    task.assignee = request.user or task.assignee
    runtime.resume(work, *waiting(work, request.draft), variables)
    _record(request, command)


class Commanding:
    """Completes a task by a command. The hook runs once in each transaction, which a replay may take over."""

    def __init__(self, name: str, payload: object) -> None:
        self._name, self._payload = name, payload
        self._hooked: object = None

    def __call__(self, request: Request) -> None:
        work, command = request.work, request.desk.contracts[request.seen.type][self._name]
        decision = command.decide(request.seen, request.user, self._payload, request.reason, request.evidence)
        complete(request, command.variables(decision), command.name)
        if command.hook and (work.transaction is None or work.transaction is not self._hooked):
            resolve(command.hook(decision, work.connection()))
            self._hooked = work.transaction


def throw(request: Request, code: str, variables: Variables, how: Callable[[Work, Execution, Wait], object]) -> None:
    work, task = request.work, request.draft.task
    submissions.packed(variables, work.settings.limits)
    element = element_of(work, task)
    declared = element.user_task.data_outputs if element.user_task else None
    if request.user and (declared is not None or element.outputs_only):
        own = {name for name, variable in (declared or {}).items() if name == variable and not element.outputs_only}
        if others := sorted(set(variables or ()) - own):  # they would be written past the task's output filter
            raise InvalidInput(f"task {task.id} does not declare the outputs {', '.join(others)}")
    how(work, *waiting(work, request.draft))
    _record(request, code=code)


def _record(request: Request, command: str | None = None, **details: Any) -> None:
    work, draft = request.work, request.draft
    data = work.tasks.pop(draft.task.id, None)
    if closed := work.closed.get(draft.task.id):
        status = "completed" if closed.cause is None else "cancelled"
        lifecycle.end(draft.task, status, closed.cause or command, request.user, request.at)  # type: ignore[arg-type]
    request.record(**details)
    draft.take_from_listeners(data, request.user)


def cancel(request: Request) -> None:
    """The process keeps waiting, with an incident, so that nothing moves on as if someone had decided."""
    work, task = request.work, request.draft.task
    lifecycle.end(task, "cancelled", request.reason or "cancelled", request.user, request.at)
    keeper.raise_incident(work, task)
    request.record()


def offer_again(desk: Desk, work: Work, job: JobRow) -> None:
    """An ended task stays ended, so a new one takes its place."""
    draft = desk.draft(work, job.payload or "")
    task, id = draft.task, work.new_id()
    if keeper.parked(work, draft, job) or not work.find(work.instance(task.instance_id), task.segment, task.id):
        return
    execution, wait = waiting(work, draft)
    work.close(execution, wait, "offered again")
    data = replace(draft.data(), id=id, assignee=task.nominee, owner=None)
    work.open(execution, replace(wait, id=id), NewTask(data, task.inputs, task.restricted))
    draft.record("offer_again", task_id=id)
