"""A scenario's steps, as calls of the engine."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from bpmnkit import Actor
from bpmnkit.errors import InvalidInput
from bpmnkit.records import Wait
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.durations import later
from bpmnkit.workbench.scenarios.format import Step

if TYPE_CHECKING:
    from bpmnkit.workbench.play import Play

_WAITS = {
    "complete": ("task", "external"),
    "error": ("task", "external"),
    "escalate": ("task",),
    "command": ("task",),
    "fail": ("external",),
    "trigger": ("message", "signal", "receive"),
}


def caption(step: Step, project: Project) -> str:
    element = step.element and project.title(step.element)
    words = [step.verb.replace("-", " "), step.name, "at" if step.name and element else None, element]
    return " ".join(filter(None, words)) + f" {', '.join(step.variables)}" * (step.verb == "set")


def perform(play: "Play", step: Step) -> None:
    engine = play.engine
    if step.verb == "signal":
        engine.signal(step.name or "", step.variables)
    elif step.verb == "set":
        engine.instances.set_variables(_instance(play, step), step.variables)
    elif step.verb == "retry":
        _retry(play, step)
    elif step.verb == "message":
        engine.correlate(step.name or "", instance_id=_receiver(play, step), variables=step.variables)
    elif (wait := _wait(play, step)).kind == "task":
        _end_task(play, wait.id, step)
    elif wait.kind == "external":
        _end_external(play, wait.id, step)
    else:
        engine.instances.trigger(wait.instance_id, wait.element_id, step.variables)


def deadline(play: "Play", step: Step) -> datetime:
    """Until when a step lets time pass."""
    if step.verb == "wait":
        now = play.now.astimezone(play.engine.timezone)
        if (until := later(step.name or "", now)) < now:
            raise InvalidInput(f"{step.name} has passed: the clock stands at {now.isoformat()}")
        return until
    if dues := [job.due_at for job in play.pending_jobs if job.element_id == step.element]:
        return min(dues)
    raise InvalidInput(f"no timer or retry is pending at '{play.bench.project.title(step.element or '')}'")


def _wait(play: "Play", step: Step) -> Wait:
    for wait in play.waits:
        if wait.element_id == step.element and wait.kind in _WAITS[step.verb]:
            return wait
    title = play.bench.project.title(step.element or "")
    there = {wait.kind for wait in play.waits if wait.element_id == step.element}
    raise InvalidInput(f"`{step.verb}` cannot be done to '{title}'" if there else f"nothing waits at '{title}'")


def _receiver(play: "Play", step: Step) -> str:
    waits = [wait for wait in play.waits if wait.kind == "message"]
    for wait in waits:
        if wait.name == step.name:
            return wait.instance_id
    awaited = ", ".join(dict.fromkeys(f"'{wait.name}'" for wait in waits))
    raise InvalidInput(f"nothing waits for the message '{step.name}'" + f", only for {awaited}" * bool(awaited))


def _instance(play: "Play", step: Step) -> str:
    """A called process has variables of its own, which `at` one of its elements reaches."""
    for wait in play.waits:
        if wait.element_id == step.element:
            return wait.instance_id
    return play.id or ""


def _retry(play: "Play", step: Step) -> None:
    failed = [job for job in play.jobs if job.element_id == step.element and job.status == "failed"]
    if not failed:
        raise InvalidInput(f"there is no incident at '{play.bench.project.title(step.element or '')}'")
    play.engine.incidents.retry(failed[0].id)


def _end_task(play: "Play", id: str, step: Step) -> None:
    tasks, name = play.engine.tasks, step.name or ""
    actor = Actor(step.user, groups=step.groups, attributes=step.attributes) if step.user is not None else None
    if actor and tasks.get(id).assignee is None:
        tasks.claim(id, actor)
    record: dict[str, Any] = {"actor": actor, "reason": step.reason, "evidence": step.evidence}
    if step.verb == "complete":
        tasks.complete(id, step.variables, **record)
    elif step.verb == "command":
        tasks.command(id, name, step.variables or None, **record)
    elif step.verb == "error":
        tasks.raise_error(id, name, step.reason, step.variables, actor=actor)
    else:
        tasks.escalate(id, name, step.variables, actor=actor)


def _end_external(play: "Play", id: str, step: Step) -> None:
    external = play.engine.external
    if step.verb == "complete":
        external.complete(id, step.variables)
    elif step.verb == "error":
        external.raise_error(id, step.name or "", step.reason, step.variables)
    else:
        external.fail(id, step.reason or "the worker failed", variables=step.variables)
