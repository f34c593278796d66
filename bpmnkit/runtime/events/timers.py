"""Timers: when they are first due, and when a cycle is due again."""

from msgspec.structs import replace

from bpmnkit.clock import to_micros
from bpmnkit.expressions.schedules import first_due, next_due
from bpmnkit.model import Timer
from bpmnkit.runtime.environment import evaluate
from bpmnkit.runtime.jobs import JobSettings
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution, Wait


def timer_wait(run: Run, holder: Execution, timer: Timer, job: JobSettings) -> Wait | None:
    """None for a cycle that lies wholly in the past."""
    due = first_due(timer.kind, evaluate(run, holder, timer.value), run.step.now)
    if due is None:
        return None
    wait = job.wait(run, holder, "timer")
    wait.due, wait.data = to_micros(due[0]), due[1]
    return wait


def following(run: Run, holder: Execution, wait: Wait, job: JobSettings) -> Wait | None:
    """The next firing of a cycle."""
    due = next_due(wait.data, run.step.now) if wait.data else None
    if due is None:
        return None
    return replace(job.wait(run, holder, "timer"), name=wait.name, due=to_micros(due[0]), data=due[1])


def repeat(run: Run, holder: Execution, wait: Wait, job: JobSettings) -> None:
    """Replace a timer that has fired by its next firing, if it has one."""
    run.step.close(holder, wait)
    if again := following(run, holder, wait, job):
        run.step.open(holder, again)
