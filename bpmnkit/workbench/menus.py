"""The words in which a play's choices are offered, and in which its state is told."""

from collections.abc import Iterator

from bpmnkit.model import Element, Kind
from bpmnkit.records import Wait
from bpmnkit.workbench import trail
from bpmnkit.workbench.explore.inputs import Inputs
from bpmnkit.workbench.names import title
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.scenarios.expectations import arrows
from bpmnkit.workbench.scenarios.format import Answer, Step
from bpmnkit.workbench.scenarios.running import describe
from bpmnkit.workbench.stand_ins import Question
from bpmnkit.workbench.variables import asked
from bpmnkit.workbench.wording import assignments, shown, span

_MOVES = {
    "complete": "Complete '{element}'",
    "error": "Raise the error {name} at '{element}'",
    "escalate": "Escalate {name} from '{element}'",
    "trigger": "Let '{element}' occur",
    "set": "Change variables for '{element}'",
    "retry": "Retry the incident at '{element}'",
}
_WAITS = {
    "task": "a task",
    "external": "a worker on the topic {}",
    "message": "the message {}",
    "signal": "the signal {}",
}
_WAITS |= {"timer": "a timer", "conditional": "a condition", "receive": "a trigger"}


def move(play: Play, step: Step) -> str:
    element = play.bench.project.title(step.element or "")
    if step.verb == "wait-for":
        job = min((job for job in play.pending_jobs if job.element_id == step.element), key=lambda job: job.due_at)
        goal = "the next attempt at" if job.failures else "the timer"
        return f"Skip {span(job.due_at - play.now)}, to {goal} '{element}'"
    wait = next((wait for wait in play.waits if wait.element_id == step.element), None)
    if step.verb == "trigger" and wait and wait.name not in (None, step.element):
        return f"Send the {wait.kind} {wait.name} to '{element}'"
    return _MOVES[step.verb].format(element=element, name=step.name)


def question(asking: Question) -> str:
    name = title(asking.element)
    if asking.kind == "flow":
        return f"Which way from '{name}'?"
    if asking.kind == "value":
        return f"What does {asking.name} give at '{name}'?"
    what = "called process" if asking.element.call else "service" if asking.element.implementation else "activity"
    return f"What does the {what} '{name}' do?"


def answer(asking: Question, answer: Answer) -> str:
    if answer.takes is not None:
        flows = [flow for flow in asking.flows if flow.id in answer.takes]
        ways = (f"{title(f)}: " * bool(f.name) + title(asking.process.elements[f.target]) for f in flows)
        return ", and ".join(ways)
    if asking.kind == "value":
        return shown(answer.returns)
    if answer.error:
        return f"It raises the error {answer.error}"
    return "It fails" if answer.fails else "It takes its time" if answer.waits else "It succeeds"


def wanted(inputs: Inputs, element: Element) -> dict[str, str]:
    """The variables to ask for when an element ends, each with values that would make a difference."""
    hints: dict[str, dict[str, None]] = {name: {} for name in asked(element)}
    for option in (option for group in inputs.groups(element) for option in group if not option.overrules):
        for name, value in option.variables.items():
            hints.setdefault(name, {})[shown(value)] = None
    return {name: " or ".join(list(values)[:6]) for name, values in hints.items()}


def summary(play: Play) -> Iterator[str]:
    project, marks = play.bench.project, play.trail
    yield f"Path: {arrows(trail.path(marks.kept), project.title)}"
    if undone := trail.path(marks.undone):
        yield f"Then, rolled back: {arrows(undone, project.title)}"
    yield f"Variables: {assignments(play.variables)}"
    jobs = {job.id: job for job in play.jobs}
    for wait in sorted(play.waits, key=play.is_listening):
        job = jobs.get(wait.id)
        if job and job.error:
            state = f"attempts left: {job.retries}" if job.retries else "an incident"
            yield f"Waits at '{project.title(wait.element_id)}', which failed ({state}): {job.error}"
        elif wait.kind != "call":
            yield f"Waits at '{project.title(wait.element_id)}' for {_awaited(play, wait)}"
    if play.fault:
        yield f"Failed: {describe(play.fault, project)}"
    yield f"Status: {play.status}"


def _awaited(play: Play, wait: Wait) -> str:
    due = f", due in {span(wait.due_at - play.now)}" if wait.kind == "timer" and wait.due_at else ""
    if play.element(wait).kind is Kind.CALL_ACTIVITY:
        return "the called process"
    return _WAITS.get(wait.kind, "its job").format(wait.name) + due
