"""One attempt at a job: the step that it stands for."""

from collections.abc import Container

from bpmnkit import runtime
from bpmnkit.errors import ExecutionError
from bpmnkit.jobs import queue, suspension
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Snapshot, Wait
from bpmnkit.runtime.step import Opened


def attempt(work: Work, job: JobRow, row: Snapshot | None, suspensions: Container[str]) -> None:
    """Run a leased job. `row` is its instance's, if that is in hand."""
    if work.recorded is not None and not queue.still_held(work.db, [job]):
        return  # a replay of a job that was cancelled, or that another worker has now
    if suspensions and suspension.park_by_rule(work, job, suspensions):
        return
    if job.lapses >= queue.FATAL_LAPSES:
        raise WorkerLost(f"its lease ran out {job.lapses} times; it may crash or hang its worker")
    work.origin, work.attempt, work.job_id = job.id, job.failures + 1, job.id
    if runner := work.store.runners.get(job.kind):
        runner(work, job)
    elif job.instance_id is None:
        _start(work, job)
    else:
        _continue(work, job, job.instance_id, row)
    if work.job_id is not None:
        work.add(queue.FINISH, job.id, job.lease)


class WorkerLost(ExecutionError):
    """The workers that took a job kept vanishing."""


def _continue(work: Work, job: JobRow, instance_id: str, row: Snapshot | None) -> None:
    instance = work.instance(instance_id) if row is None else work.adopt(row)
    if instance.suspended:
        suspension.park(work, job)
    elif found := work.find(instance, job.segment, job.id):
        (runtime.serve_topic if job.queue else runtime.resume)(work, *found)


def _start(work: Work, job: JobRow) -> None:
    if suspension.park_start(work, job):
        return
    definition = work.definition(job.definition_id)
    if following := runtime.start_on_timer(work, definition, start_wait(job)):
        work.opened[following.id] = Opened(following, definition, None, None)


def start_wait(job: JobRow) -> Wait:
    """A start timer has no instance to hold its wait, so its row does."""
    return Wait(job.id, job.kind, job.element_id, None, job.due_at, job.priority, job.retries, False, job.payload)
