"""Conditional events, which look at their condition when they are armed and when a variable that they see changes."""

from collections.abc import Iterator
from functools import partial

from bpmnkit.expressions import UnknownVariable
from bpmnkit.model import Conditional
from bpmnkit.runtime.environment import holds
from bpmnkit.runtime.run import ENDED, Change, Run
from bpmnkit.runtime.state import Execution, Wait


def is_met(run: Run, holder: Execution, event: Conditional) -> bool:
    """A variable that is not set yet is no error here: waiting for it is the event's purpose."""
    try:
        return holds(run, holder, event.condition)
    except UnknownVariable:
        return False


def look(run: Run, holder: Execution, only: str | None = None) -> None:
    """Fire those of an execution's conditional events whose condition already holds."""
    for wait in holder.waits[:]:
        if wait.kind == "conditional" and only in (None, wait.element):
            _consider(run, holder, wait, None)


def notify(run: Run) -> None:
    changes, run.changes = run.changes, []
    for change in changes:
        for holder, wait in list(_watchers(run, change)):
            run.attempt(partial(_consider, wait=wait, change=change), holder)


def _watchers(run: Run, change: Change) -> Iterator[tuple[Execution, Wait]]:
    """Outermost first. A large body's children are loaded only if the change can matter to them."""
    pending = [change.scope] if change.scope.phase != ENDED else []
    while pending:
        execution = pending.pop()
        yield from ((execution, wait) for wait in execution.waits if wait.kind == "conditional")
        if _matters_inside(run, execution, change.name):
            run.step.load_children(execution)
            pending += reversed(execution.children.values())


def _matters_inside(run: Run, scope: Execution, name: str) -> bool:
    watched = scope.instance.definition.watching_scopes.get(scope.element.id, ())
    exposed = run.step.settings.registry.exposed
    return any(other is None or other == name or other in exposed for other in watched)


def _consider(run: Run, holder: Execution, wait: Wait, change: Change | None) -> None:
    node = run.graph(holder.instance.definition).nodes[wait.element]
    event = node.element.event
    if wait not in holder.waits or not isinstance(event, Conditional):
        return
    if _concerns(event, change) and is_met(run, holder, event):
        node.occur(run, holder, wait)


def _concerns(event: Conditional, change: Change | None) -> bool:
    if change is None:
        return True
    return event.variable in (None, change.name) and (not event.changes or change.kind in event.changes)
