"""What can happen to instances from outside. Each function runs until every token rests.

Variables that cannot be accepted raise `InvalidInput`. Any other failure is an `ExecutionError`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from bpmnkit.errors import BpmnError
from bpmnkit.expressions import ExpressionError
from bpmnkit.model import MISSING
from bpmnkit.runtime import modification
from bpmnkit.runtime.activities.external import throws_error
from bpmnkit.runtime.activities.forms import check_submission
from bpmnkit.runtime.activities.service import keep_result
from bpmnkit.runtime.activities.user_task import UserTaskNode
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.environment import Surroundings
from bpmnkit.runtime.events import errors, escalations, signals
from bpmnkit.runtime.handlers import invoke
from bpmnkit.runtime.interpreter import Interpreter
from bpmnkit.runtime.mappings import deliver
from bpmnkit.runtime.migration import Migration
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Definition, Execution, Instance, Wait
from bpmnkit.runtime.step import NewTask, Step
from bpmnkit.runtime.variables import Variables, checked, write
from bpmnkit.values import Stored


def resume(step: Step, execution: Execution, wait: Wait, variables: Variables = None, local: Variables = None) -> None:
    """What the wait waited for has happened."""
    run, limits = Interpreter(step), step.settings.limits
    if (
        wait.kind not in ("message", "signal")
        or execution.instance.definition.process.elements[wait.element].interrupting
    ):
        step.origin = step.origin or wait.id
    stored, own = checked(variables, limits), checked(local, limits)
    if wait.kind == "task":
        check_submission(execution, {**(variables or {}), **(local or {})})
    if own:
        write(run, execution, own, local=True)
    run.perform(partial(_resume, wait=wait, variables=stored), execution)


def _resume(run: Run, execution: Execution, wait: Wait, variables: dict[str, Stored]) -> None:
    node = run.node(execution)
    if wait.kind in ("async-before", "async-after"):
        write(run, execution, variables)
        run.step.close(execution, wait)
        node.proceed(run, execution)
    elif wait.kind == "signal-delivery":
        signals.deliver_deferred(run, execution, wait)
    elif wait.kind == "task" and isinstance(node, UserTaskNode):
        node.accept(run, execution, variables)
        node.occur(run, execution, wait)
    elif wait.kind == "external":
        deliver(run, execution, variables)
        node.occur(run, execution, wait)
    else:
        signals.receive(run, execution, wait, variables)


def raise_error(step: Step, execution: Execution, wait: Wait, error: BpmnError) -> None:
    """A person or a worker reports a BPMN error in place of completing."""
    checked(error.variables, step.settings.limits)
    step.origin = step.origin or wait.id
    Interpreter(step).perform(partial(errors.throw, error=error), execution)


def escalate(step: Step, execution: Execution, wait: Wait, code: str, variables: Variables = None) -> None:
    """A person reports an escalation, which something must catch."""
    stored = checked(variables, step.settings.limits)

    def report(run: Run, execution: Execution) -> None:
        write(run, execution, stored)
        if not escalations.escalate(run, execution, code):
            raise failure(execution, f"no escalation event catches {code}")

    Interpreter(step).perform(report, execution)


def external_failed(
    step: Step,
    execution: Execution,
    wait: Wait,
    message: str | None,
    details: str | None,
    variables: Variables = None,
    local: Variables = None,
) -> bool:
    """A worker reports a failure. True if a `camunda:errorEventDefinition` made a BPMN error of it."""
    stored, own = checked(variables, step.settings.limits), checked(local, step.settings.limits)

    def report(run: Run, execution: Execution) -> None:
        write(run, execution, own, local=True)
        write(run, execution, stored)
        throws_error(run, execution, wait, message, details)

    Interpreter(step).perform(report, execution)
    return wait not in execution.waits


def serve_topic(step: Step, execution: Execution, wait: Wait) -> None:
    """Do an external task's work with the handler that is registered for its topic."""
    step.origin = step.origin or wait.id
    topic = wait.name or ""

    def serve(run: Run, execution: Execution) -> None:
        if (function := step.settings.registry.topics.get(topic)) is None:
            raise failure(execution, f"no handler serves the topic {topic}")
        keep_result(run, execution, invoke(run, function, Context(step, execution, wait.element, topic)))
        run.node(execution).occur(run, execution, wait)

    Interpreter(step).perform(serve, execution)


def task_event(step: Step, execution: Execution, wait: Wait, event: str) -> None:
    """Run a task's assignment or update listeners."""
    run = Interpreter(step)
    if isinstance(node := run.node(execution), UserTaskNode):
        run.perform(partial(node.announce, wait=wait, event=event), execution)


def describe_task(step: Step, execution: Execution, wait: Wait) -> NewTask:
    """A waiting task as its model would offer it now, for restoring a lost row. No listener runs."""
    run = Interpreter(step)
    if not isinstance(node := run.node(execution), UserTaskNode):
        raise failure(execution, "it is no user task")
    return node.offer(run, execution, wait)


def signal(step: Step, name: str, variables: Variables = None) -> int:
    """Returns how many receivers it reached."""
    run = Interpreter(step)
    reached = signals.broadcast(run, name, checked(variables, step.settings.limits))
    run.settle()
    return reached


def set_variables(step: Step, execution: Execution, variables: Variables, local: bool = False) -> None:
    stored = checked(variables, step.settings.limits)
    Interpreter(step).perform(partial(write, stored=stored, local=local), execution)


def cancel(step: Step, instance: Instance, reason: str | None) -> None:
    """End an instance, those that it has called, and its call activity. Listeners run; output mappings do not."""
    cause = reason or "the instance was cancelled"
    Interpreter(step).perform(partial(modification.cancel_instance, cause=cause), instance.root)


def modify(
    step: Step,
    instance: Instance,
    cancel: Sequence[str] = (),
    start_before: Sequence[str] = (),
    variables: Variables = None,
) -> None:
    """Set variables, cancel every run of some elements, and put a token before others."""
    run, stored = Interpreter(step), checked(variables, step.settings.limits)
    modification.check(run, instance, cancel, start_before)
    write(run, instance.root, stored)
    run.perform(partial(modification.move, cancel=cancel, start_before=start_before), instance.root)


def migrate(
    step: Step, instance: Instance, definition: Definition, mapping: Mapping[str, str], *, dry_run: bool = False
) -> list[str]:
    """What keeps the instance from moving to the definition. If nothing does, it is moved, except in a dry run."""
    run = Interpreter(step)
    migration = Migration(run, instance, definition, mapping)
    problems = migration.problems()
    if not problems and not dry_run:
        run.perform(migration.apply, instance.root)
    return problems


def form_defaults(step: Step, execution: Execution) -> dict[str, Any]:
    """What a task's form fields start out as: the variable of that name, or else the default, if it has a value."""
    around, form = Surroundings(Interpreter(step), execution), execution.element.form
    values = {}
    for field in form.fields if form else ():
        if (stored := execution.lookup(field.id)) is not MISSING:
            values[field.id] = step.fresh(execution.instance, stored)
        elif field.default:
            with suppress(ExpressionError):
                values[field.id] = deepcopy(field.default(around))
    return values
